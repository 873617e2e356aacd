"""How far two real scans of one person differ: the yardstick for a bias."""

import numpy as np
import pandas as pd

from bids_lesionsim.analysis import crossed, estimates
from bids_lesionsim.analysis.rows import Scores


def rescan_differences(scores: Scores) -> pd.DataFrame:
    """Each healthy scan against its person's previous one by name, as a share of their mean."""
    healthy = scores.of_kind("healthy")
    cases = healthy.cases.sort_values("host")
    previous = cases.index.to_series().groupby(cases["person"]).shift().dropna().astype(int)
    first, second = healthy.take(cases.loc[previous]), healthy.take(cases.loc[previous.index])
    total = first["volume_mm3"] + second["volume_mm3"]
    difference = np.abs(second["volume_mm3"] - first["volume_mm3"])
    percentages = 200 * difference / np.where(total > 0, total, np.nan)
    table = crossed.mean_of_people(estimates.columns(percentages, second), second.cases)
    return estimates.labels(scores).assign(
        abs_difference_pct=table["estimate"], n_pairs=table["n_cases"], n_people=table["n_people"]
    )
