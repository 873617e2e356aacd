"""The benchmark's page: this run's methods among the reference scores."""

from pathlib import Path

import pandas as pd

from bids_lesionsim.report import wording
from bids_lesionsim.report.pages import write_page
from bids_lesionsim.tsv import frame_rows

# Each column's heading, its digits, and the function that picks its best value.
_COLUMNS = {
    "lesion_error_pct": ("Lesion error, %", 2, "min"),
    "worst_lesion_error_pct": ("Worst, %", 1, "min"),
    "atrophy_recovered_pct": ("Atrophy recovered, %", 0, None),
    "rescan_error_pct": ("Rescan error, %", 2, "min"),
    "dice": ("Dice", 1, "max"),
    "failure_pct": ("Failed, %", 0, None),
    "cpu_s": ("CPU, s", 1, "min"),
}


def write_score_page(path: Path, benchmark: str, scores: pd.DataFrame, report: Path | None) -> None:
    """`scores` is in the order of its ranks, and `own` marks this run's rows."""
    ranked = scores[scores["rank"].notna()]
    write_page(
        path,
        "score.html",
        benchmark=benchmark,
        rows=frame_rows(scores),
        n_ranked=ranked["rank"].nunique(),
        columns={name: (heading, digits) for name, (heading, digits, _) in _COLUMNS.items()},
        best={name: ranked[name].agg(pick) for name, (*_, pick) in _COLUMNS.items() if pick},
        report=report and report.relative_to(path.parent).as_posix(),
        number=wording.number,
    )
