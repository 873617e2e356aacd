"""Export a study's cases as a raw BIDS dataset or an nnU-Net training set."""

import argparse
from pathlib import Path

from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import MissingInputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT", help="the study's output folder")
    parser.add_argument("destination", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--format", choices=("bids", "nnunet"), default="bids", help="(default: bids)"
    )
    parser.add_argument(
        "--target",
        choices=("structures", "lesions"),
        default="structures",
        help="what nnU-Net is to learn (default: structures, from the hosts' manual labels)",
    )


def work_dir(args: argparse.Namespace) -> Path:
    return OutputFolder(args.out).work


def run(args: argparse.Namespace) -> int:
    from bids_lesionsim.derivatives.export import export_bids, export_nnunet
    from bids_lesionsim.study.gather import read_results

    # Segmentations may be missing, since an export is a way to get them; cases may not.
    results = read_results(args.out, allow_incomplete=True)
    if any(reason.startswith("missing") for reason in results.skipped["reason"]):
        raise MissingInputError(
            f"Some cases of {args.out} are not made. Run the participant level."
        )
    out, cases = OutputFolder(args.out), results.cases
    if args.format == "bids":
        export_bids(out, cases, args.destination)
        count = len(cases)
    else:
        count = export_nnunet(out, cases, args.destination, args.target)
    print(f"Exported {count} of {len(cases)} cases to {args.destination}")
    return 0
