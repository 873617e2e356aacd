"""Measure how much each structure changed between a person's visits, with its error."""

import argparse
import sys
from pathlib import Path

from bids_lesionsim.cli import patients


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "t1w", type=Path, metavar="BASELINE", help="the first T1w scan, or a BIDS dataset"
    )
    parser.add_argument("followup", type=Path, nargs="?", metavar="FOLLOWUP", help="the second")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="a folder")
    parser.add_argument(
        "--lesion-mask", type=Path, nargs=2, metavar="MASK", help="the lesions of each of two scans"
    )
    parser.add_argument(
        "--mask-drawn-on",
        type=Path,
        nargs=2,
        metavar="FLAIR",
        help="the images in whose spaces those masks lie, if not the T1w's",
    )
    parser.add_argument("--days", type=float, metavar="N", help="the time between two scans")
    parser.add_argument(
        "--group-by", metavar="COLUMN", help="of participants.tsv, for the cohort's means"
    )
    patients.add_run_arguments(parser)


work_dir = patients.work_dir


def run(args: argparse.Namespace) -> int:
    from bids_lesionsim.patients.change import change

    changes = change(
        [args.t1w, args.followup] if args.followup else args.t1w,
        args.output,
        lesion_masks=args.lesion_mask,
        days=args.days,
        group_by=args.group_by,
        **patients.common_options(args),
    )
    for person, warning in dict.fromkeys((c.person, w) for c in changes for w in c.warnings):
        print(f"warning: {person}: {warning}", file=sys.stderr)
    print(args.output)
    return 0
