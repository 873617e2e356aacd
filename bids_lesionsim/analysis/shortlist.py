"""Choosing a small cohort of hosts and donors from a larger one, as in the paper's section 2.3."""

import numpy as np
import pandas as pd

from bids_lesionsim.analysis.results import Results
from bids_lesionsim.analysis.rows import Scores

_FENCE_IQRS = 1.5  # where a box plot's whiskers end


def select_hosts(results: Results, n: int) -> pd.DataFrame:
    """Every host that has a Dice, most typical first; `n` people of each database are `selected`.

    A host is judged on each segmenter and structure, against its own database. One that is an
    outlier somewhere, or that a segmenter failed on, is taken only when the others run out.
    """
    parts = []
    for healthy in Scores.of(results).only(results.structures).healthy().by_database().values():
        dice = pd.DataFrame(healthy["dice"].reshape(len(healthy.cases), -1))
        dice = dice.dropna(how="all").dropna(how="all", axis=1)
        q1, median, q3 = (dice.quantile(q) for q in (0.25, 0.5, 0.75))
        fence = _FENCE_IQRS * (q3 - q1)
        hosts = healthy.cases.loc[dice.index, ["database", "host", "person"]].assign(
            mean_dice=dice.mean(axis=1),
            n_outliers=(~(dice.ge(q1 - fence) & dice.le(q3 + fence))).sum(axis=1),
            dice_from_median=(dice - median).abs().mean(axis=1),
        )
        hosts = hosts.sort_values(["n_outliers", "dice_from_median", "host"])
        best_scan = ~hosts["person"].duplicated()
        parts.append(hosts.assign(selected=best_scan & (best_scan.cumsum() <= n)))
    return pd.concat(parts, ignore_index=True)


def select_donors(results: Results, n: int) -> pd.DataFrame:
    """Every donor that was grafted whole, with `n` people `selected`, in the order of choice.

    Each choice is the donor that puts lesions in the most structures still without one. Among
    equals, and so once none is left, it is the one whose load is least like any chosen so far.
    """
    lesion = Scores.of(results).only(results.structures).whole_donor()
    by_donor = lesion.cases.groupby("donor")
    donors = by_donor.agg(person=("donor_person", "first"), load_ml=("load_ml", "median"))
    names = [structure.abbreviation for structure in results.structures]
    hits = pd.DataFrame(lesion.overlaid() == 1, columns=names).groupby(lesion.cases["donor"]).any()

    chosen: list[str] = []
    left, log_load = donors.index, np.log(donors["load_ml"])
    unlikeness = log_load  # so the first of equals is the heaviest
    while len(chosen) < n and len(left):
        gain = hits.loc[left, ~hits.loc[chosen].any()].sum(axis=1)
        donor = unlikeness[left[gain == gain.max()]].idxmax()
        distance = (log_load - log_load[donor]).abs()
        unlikeness = np.minimum(unlikeness, distance) if chosen else distance
        chosen.append(donor)
        left = left[donors.loc[left, "person"] != donors.at[donor, "person"]]

    table = donors.assign(
        selected=donors.index.isin(chosen),
        structures=[" ".join(hits.columns[row]) for row in hits.to_numpy()],
    )
    return table.loc[[*chosen, *donors.index.difference(chosen)]].reset_index()
