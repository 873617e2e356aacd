"""Run a small whole study of synthetic people, offline."""

import argparse
from pathlib import Path

from bids_lesionsim.cli import options
from bids_lesionsim.derivatives.layout import OutputFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT", help="gets the datasets and the study")
    options.add_nprocs(parser)


def work_dir(args: argparse.Namespace) -> Path:
    return OutputFolder(args.out / "study").work


def run(args: argparse.Namespace) -> int:
    from bids_lesionsim.study.demo import run_demo

    print(run_demo(args.out, nprocs=args.nprocs))
    return 0
