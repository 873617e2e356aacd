"""Choose typical hosts and varied donors from finished runs, for a smaller study."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from bids_lesionsim.cli import options
from bids_lesionsim.cli.shell import positive
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_NO_HOSTS = "Choosing hosts needs a method's Dice against their manual labels."
_NO_DONORS = "Choosing donors needs a run with --ms-dir."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT", help="the study's output folder")
    options.add_list(parser, "--also", type=Path, metavar="OTHER_OUT", help="pool other folders")
    parser.add_argument(
        "--group-by", metavar="COLUMN", help="the column of participants.tsv that names databases"
    )
    parser.add_argument(
        "--hosts", type=positive, default=2, metavar="N", help="from each database (default: 2)"
    )
    parser.add_argument(
        "--donors", type=positive, default=25, metavar="N", help="in all (default: 25)"
    )


def work_dir(args: argparse.Namespace) -> Path:
    return OutputFolder(args.out).work


def run(args: argparse.Namespace) -> int:
    from bids_lesionsim.analysis.shortlist import select_donors, select_hosts
    from bids_lesionsim.study.gather import read_results

    results = read_results(args.out, also=args.also or (), group_by=args.group_by)
    hosts, donors = select_hosts(results, args.hosts), select_donors(results, args.donors)
    if hosts.empty and donors.empty:
        raise InputError(f"{args.out} has nothing to choose from. {_NO_HOSTS} {_NO_DONORS}")
    print(_NO_HOSTS if hosts.empty else _choice(hosts, "host"), end="\n\n")
    print(_NO_DONORS if donors.empty else _choice(donors, "donor"))
    if (hosts["selected"] & (hosts["n_outliers"] > 0)).any():
        print("\nToo few hosts are nowhere an outlier, so those that are least often were taken.")
    if len(donors) and results.metrics.empty:
        print("\nDonors were chosen by load alone: run a method to learn where lesions fall.")
    return 0


def _choice(table: "pd.DataFrame", unit: str) -> str:
    chosen = " ".join(table.loc[table["selected"], unit])
    return f"{table.to_string(index=False, float_format='%.2f')}\nChosen {unit}s: {chosen}"
