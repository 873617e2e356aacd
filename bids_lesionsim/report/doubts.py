"""Doubts about results that were kept, condensed to a line for each scan and kind of doubt."""

import pandas as pd

from bids_lesionsim.report.wording import count_of, listed

_MAX_NAMED = 3


def condensed(findings: pd.DataFrame, cases: pd.DataFrame) -> pd.DataFrame:
    """Rows of `host`, `images`, `methods` and `message`.

    Messages that differ only in their figures are one doubt, and the first stands for it.
    """
    doubt = findings["message"].astype(str).str.replace(r"\d[\d.,]*", "", regex=True)
    n_cases = cases.groupby("host").size()
    rows = [
        (
            host,
            _images(list(own["case"].dropna().unique()), n_cases.get(host, 0)),
            ", ".join(own["method"].dropna().unique()),
            own["message"].iloc[0],
        )
        for (host, _), own in findings.groupby([findings["host"], doubt], sort=False)
    ]
    return pd.DataFrame(rows, columns=["host", "images", "methods", "message"])


def _images(doubted: list[str], n_cases: int) -> str:
    if not doubted or len(doubted) == n_cases > 1:
        return "every image"
    if len(doubted) <= _MAX_NAMED:
        return listed(doubted)
    return f"{len(doubted)} of {count_of(n_cases, 'image')}"
