"""Export a study's cases as a raw BIDS dataset or an nnU-Net training set."""

import argparse
import sys
from pathlib import Path

from bids_lesionsim.cli.options import add_list
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import MissingInputError
from bids_lesionsim.inputs.filenames import CONTRASTS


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
    parser.add_argument(
        "--mask",
        choices=("placed", "drawn"),
        default="placed",
        help="the lesions as they show on T1w, or as they were drawn (default: placed)",
    )
    add_list(
        parser,
        "--contrasts",
        choices=("T1w", *CONTRASTS),
        help="nnU-Net's channels, after T1w (default: every contrast that was grafted)",
    )
    parser.epilog = (
        "Lesions of 27 mm³ or less are not grafted. For training data that has them, make the "
        "study with --min-lesion-mm3, such as --min-lesion-mm3 3 --methods none --controls none."
    )


def work_dir(args: argparse.Namespace) -> Path:
    return OutputFolder(args.out).work


def run(args: argparse.Namespace) -> int:
    from bids_lesionsim.derivatives.export import describe_omitted, export_bids, export_nnunet
    from bids_lesionsim.study.gather import read_results

    # Segmentations may be missing, since an export is a way to get them; cases may not.
    results = read_results(args.out, allow_incomplete=True)
    if any(reason.startswith("missing") for reason in results.skipped["reason"]):
        raise MissingInputError(
            f"Some cases of {args.out} are not made. Run the participant level."
        )
    out, cases = OutputFolder(args.out), results.cases
    count = len(cases)
    if args.format == "bids":
        export_bids(out, cases, args.destination, args.mask)
    else:
        omitted = export_nnunet(
            out,
            cases,
            args.destination,
            args.target,
            args.mask,
            args.contrasts or (),
            results.structures,
        )
        count -= omitted.total()
        for line in describe_omitted(omitted):
            print(line, file=sys.stderr)
    print(f"Exported {count} of {len(cases)} cases to {args.destination}")
    return 0
