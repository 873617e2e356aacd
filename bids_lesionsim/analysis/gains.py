"""What each remedy gains over its plain segmenter, on the images that both segmented."""

import numpy as np
import pandas as pd

from bids_lesionsim.analysis import estimates
from bids_lesionsim.analysis.rows import Scores
from bids_lesionsim.segmenters.methods import parse_method


def gains(scores: Scores) -> pd.DataFrame:
    """`gain_pct` is the share of the plain segmenter's absolute change that the remedy removes."""
    lesion, methods = scores.whole_donor(), pd.Index(scores.methods)
    remedies = [m for m in map(parse_method, methods) if m.remedy and m.segmenter in methods]
    pairs = pd.DataFrame([(m.name, m.segmenter) for m in remedies], columns=["method", "plain"])
    change = np.abs(lesion["delta_volume_pct"])
    treated, plain = (change[:, methods.get_indexer(pairs[name])] for name in pairs)
    before = estimates.size(plain + 0 * treated, lesion)["estimate"]
    after = estimates.size(treated + 0 * plain, lesion)["estimate"]
    by_donor = pd.DataFrame(estimates.columns(treated - plain, lesion))
    by_donor = by_donor.groupby(lesion.cases["donor_person"]).mean()
    return estimates.labels(scores, pairs).assign(
        plain_abs_change_pct=before,
        abs_change_pct=after,
        gain_pct=100 * (1 - after / before.where(before > 0)),
        n_donors_helped=(by_donor < 0).sum(),
        n_donors=by_donor.count(),
    )
