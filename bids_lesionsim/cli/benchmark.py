"""Score a segmenter on a fixed study of 24 images, beside the reference scores."""

import argparse
import sys
from pathlib import Path

from bids_lesionsim.cli import environment, options
from bids_lesionsim.derivatives.layout import OutputFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="as `lesionsim fetch` fills it")
    parser.add_argument("out", type=Path, metavar="OUT", help="gets score.tsv and score.html")
    options.add_list(
        parser,
        "--methods",
        metavar="M",
        help="segmenters, each alone or with a remedy; none makes only the images "
        "(default: those of --segmenter and --import, or else fusion)",
    )
    options.add_segmenter_options(parser)
    options.add_imports(parser)
    options.add_running(parser, "~/.cache/bids_lesionsim")


def work_dir(args: argparse.Namespace) -> Path | None:
    """None leaves the choice to the library, which takes the user's cache folder."""
    return args.work_dir or (None if environment.has_home() else OutputFolder(args.out).work)


def run(args: argparse.Namespace) -> int:
    from bids_lesionsim.benchmark.scoring_run import run_benchmark

    args.work_dir = work_dir(args)
    scores = run_benchmark(
        args.data,
        args.out,
        methods=args.methods and options.listed("--methods", args.methods, ()),
        segmenter_options=options.segmenter_options(args),
        imports=options.imports(args),
        **options.running(args),
    )
    for _, row in scores.iterrows():
        figures = row["dice":"cpu_s"].dropna()
        place = row["note"] or f"rank {row['rank']}"
        listed = ", ".join(f"{name} {value:g}" for name, value in figures.items())
        print(f"{row['method']} ({place}): {listed}", file=sys.stderr)
    print(OutputFolder(args.out).score_page)
    return 0
