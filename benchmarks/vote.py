"""Scores `vote` against the manual labels of the healthy scans. Needs Elastix.

A scan takes minutes, so the rows are kept in vote-<parameters>.tsv, and none is made twice.
"""

import os
from pathlib import Path

import pandas as pd

from benchmarks.harness import labelled_scans, new_parser, temporary_workspace
from bids_lesionsim.analysis.metrics import score
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.segmenters.vote import Vote
from bids_lesionsim.tsv import read_table, write_table


def measure(scan: Atlas, vote: Vote, atlases: list[Atlas], threads: int) -> pd.DataFrame:
    t1w, start = read_image(scan.t1w), os.times()
    others = [atlas for atlas in atlases if atlas.person != scan.person]
    with temporary_workspace(threads) as workspace:
        labels = vote.segment(t1w, others, workspace)
    cpu_s = sum(os.times()[:4]) - sum(start[:4])
    rows = pd.DataFrame(score(labels, None, read_structures(scan.labels, t1w.grid), None))
    return rows.assign(scan=scan.name, cpu_s=cpu_s)[["scan", "structure", "dice", "cpu_s"]].round(2)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--elastix-parameters", choices=("quick", "par0009"), default="quick")
    parser.add_argument("--scans", nargs="+", help="such as sub-1004_ses-1 (default: all)")
    args = parser.parse_args()

    atlases = labelled_scans(args.data / "atlases")
    hosts = {scan.name: scan for scan in labelled_scans(args.data / "healthy")}
    vote, path = Vote(args.elastix_parameters), Path(f"vote-{args.elastix_parameters}.tsv")
    table = read_table(path) if path.exists() else None
    for name in args.scans or hosts:
        if table is None or name not in set(table["scan"]):
            table = pd.concat([table, measure(hosts[name], vote, atlases, args.nprocs)])
            write_table(path, table)
    assert table is not None
    scans = table.groupby("scan")[["dice", "cpu_s"]].mean()
    print(scans.round(1).to_string())
    print(f"Mean Dice of {len(scans)} scans: {scans['dice'].mean():.1f}")


if __name__ == "__main__":
    main()
