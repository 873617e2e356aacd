"""What `lesionsim segment`, `fill` and `change` share."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bids_lesionsim.cli import environment, options
from bids_lesionsim.derivatives.layout import OutputFolder, check_output_folder

if TYPE_CHECKING:
    from bids_lesionsim.patients.scan_result import ScanResult


def add_arguments(parser: argparse.ArgumentParser, output: str) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar=output,
        help="a .nii.gz file, or a folder for a dataset",
    )
    parser.add_argument(
        "--mask-drawn-on",
        type=Path,
        metavar="FLAIR",
        help="the image in whose space a single scan's lesion mask lies, if not the T1w's",
    )
    add_run_arguments(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_nprocs(parser)
    parser.add_argument(
        "-w",
        "--work-dir",
        type=Path,
        metavar="D",
        help="for the prepared atlases and scratch files",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace our earlier results")
    parser.add_argument("--retry-failed", action="store_true", help="give failed scans another try")


def work_dir(args: argparse.Namespace) -> Path | None:
    """None leaves the choice to the library, which takes the user's cache folder."""
    if args.work_dir:
        return args.work_dir
    if args.t1w.is_dir():
        check_output_folder(args.output, [args.t1w])
        return OutputFolder(args.output).work
    return None if environment.has_home() else args.output.parent / ".lesionsim-work"


def common_options(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "atlas_dir": args.atlas_dir,
        "selection": options.selection(args),
        "nprocs": args.nprocs,
        "work_dir": work_dir(args),
        "overwrite": args.overwrite,
        "retry_failed": args.retry_failed,
        "mask_drawn_on": args.mask_drawn_on,
    }


def tell(results: Sequence["ScanResult"], output: Path) -> int:
    for result in results:
        for warning in result.warnings:
            print(f"warning: {result.scan}: {warning}", file=sys.stderr)
    print(output)
    return 0
