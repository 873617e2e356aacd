"""Fill the lesions of a patient's scan, or of a BIDS dataset, for any segmenter to work on."""

import argparse
from pathlib import Path

from bids_lesionsim.cli import patients

work_dir = patients.work_dir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("t1w", type=Path, metavar="T1W", help="a T1w scan, or a BIDS dataset")
    parser.add_argument(
        "mask", type=Path, nargs="?", metavar="MASK", help="its lesions; a dataset holds its own"
    )
    parser.add_argument(
        "--remedy",
        choices=("fill", "wmfill"),
        default="fill",
        help="fill restores the tissue that belongs there; wmfill puts in white matter",
    )
    patients.add_arguments(parser, "FILLED")


def run(args: argparse.Namespace) -> int:
    from bids_lesionsim.patients.filling import fill

    common = patients.common_options(args)
    return patients.tell(
        fill(args.t1w, args.mask, args.output, remedy=args.remedy, **common), args.output
    )
