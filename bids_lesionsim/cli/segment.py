"""Segment a patient's scan, or a BIDS dataset: labels, volumes and a picture to check them by."""

import argparse
from pathlib import Path

from bids_lesionsim.cli import options, patients

work_dir = patients.work_dir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("t1w", type=Path, metavar="T1W", help="a T1w scan, or a BIDS dataset")
    parser.add_argument("--lesion-mask", type=Path, metavar="MASK", help="the scan's lesions")
    parser.add_argument(
        "--method", metavar="M", help="default: fusion+fill where there is a mask, or else fusion"
    )
    patients.add_arguments(parser, "DSEG")
    options.add_segmenter_options(parser)


def run(args: argparse.Namespace) -> int:
    from bids_lesionsim.patients.segmentation import segment

    results = segment(
        args.t1w,
        args.output,
        lesion_mask=args.lesion_mask,
        method=args.method,
        segmenter_options=options.segmenter_options(args),
        **patients.common_options(args),
    )
    return patients.tell(results, args.output)
