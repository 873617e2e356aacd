"""How much of a real, known change in volume each method measures."""

import numpy as np
import pandas as pd

from bids_lesionsim.analysis import crossed, estimates
from bids_lesionsim.analysis.rows import Scores

# A method that measures less of the atrophy than this is not ranked.
MIN_RECOVERED_PCT = 50.0
# A share of a smaller change is mostly noise.
MIN_TRUE_CHANGE_PCT = 2.0
# Else a structure that a tool all but loses, and that jumps by a few voxels, decides its mean.
# They lie evenly about MIN_RECOVERED_PCT, so that cutting neither helps nor hinders a rank.
_SHARE_LIMITS_PCT = (-150, 250)


def recovered(scores: Scores) -> pd.DataFrame:
    """A row for each method and structure: the change measured, as a percentage of that made."""
    atrophy = scores.of_kind("atrophy")
    true, measured = atrophy["true_delta_volume_pct"], atrophy["delta_volume_pct"]
    true = np.where(np.abs(true) >= MIN_TRUE_CHANGE_PCT, true + 0 * measured, np.nan)
    shares = (100 * measured / true).clip(*_SHARE_LIMITS_PCT)
    table = crossed.mean_of_people(estimates.columns(shares, atrophy), atrophy.cases)
    made = crossed.mean_of_people(estimates.columns(true, atrophy), atrophy.cases)
    table = estimates.labels(scores).assign(true_change_pct=made["estimate"]).join(table)
    return table.rename(columns={"estimate": "recovered_pct"})
