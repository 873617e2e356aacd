"""The methods from the best down: steady under lesions, for the real change that they see."""

import numpy as np
import pandas as pd

from bids_lesionsim.analysis import estimates
from bids_lesionsim.analysis.atrophy import MIN_RECOVERED_PCT
from bids_lesionsim.analysis.crossed import MIN_UNITS
from bids_lesionsim.analysis.effects import above_control, larger
from bids_lesionsim.analysis.rows import ALL, CASE, Scores, mean_of_known
from bids_lesionsim.imaging.grid import Array

NO_CONTROL = "not ranked: the study has no atrophy control"
NOT_CHECKED = "not ranked: no result on a structure that the atrophy control shrinks"
BLIND = "not ranked: measures less than half of a real change"


def ranking(
    scores: Scores,
    metrics: pd.DataFrame,
    effects: pd.DataFrame,
    comparisons: pd.DataFrame,
    atrophy: pd.DataFrame,
) -> pd.DataFrame:
    """By absolute volume change under lesions, over the share of atrophy that is recovered.

    Methods are ordered on the cases that they share, so none gains by failing on the hard ones.
    """
    effects, comparisons, atrophy = (
        table[table["structure"] == ALL].drop(columns="structure")
        for table in (effects, comparisons, atrophy)
    )

    def overall(measure: str) -> pd.DataFrame:
        return effects[effects["measure"] == measure].set_index("method")

    def above(control: str) -> pd.Series:
        return above_control(effects, control).map({1: "yes", 0: "not shown", -1: "not shown"})

    change, recovered = overall("abs_change_pct"), atrophy.set_index("method")["recovered_pct"]
    sees = recovered >= MIN_RECOVERED_PCT
    ranked = sees & (change[["n_people", "n_donors"]].min(axis=1) >= MIN_UNITS)
    # A method that never moves has no claim to the top, even where nothing can be ranked.
    blind = (recovered < MIN_RECOVERED_PCT) | (recovered.isna() & (change["estimate"] == 0))
    share = recovered.where(sees, 100) / 100
    tier = pd.Series(
        np.select([ranked, ~blind & change["estimate"].notna()], [0, 1], 2), sees.index
    )
    handicap = _handicap(scores.whole_donor(), share, tier)
    order = pd.DataFrame({"tier": tier, "handicap": handicap}).sort_values(["tier", "handicap"])

    tried = metrics[metrics["status"] != "missing"].drop_duplicates([*CASE, "method"])
    failed = (tried["status"] != "ok").groupby(tried["method"])
    unchecked = NOT_CHECKED if (scores.cases["kind"] == "atrophy").any() else NO_CONTROL
    signs = larger(comparisons, "abs_change_ratio", "abs_change_pct")
    table = pd.DataFrame(
        {
            "rank": handicap.where(ranked).rank(method="min"),
            "method": change.index,
            "abs_change_pct": change["estimate"],
            "low": change["low"],
            "high": change["high"],
            "noise_abs_change_pct": overall("noise_abs_change_pct")["estimate"],
            "sham_abs_change_pct": overall("sham_abs_change_pct")["estimate"],
            "above_noise": above("noise"),
            "above_sham": above("sham"),
            "steadier_than": _beaten(signs, order.index).mask(blind, ""),
            "healthy_dice": mean_dice(scores.of_kind("healthy")),
            "lesion_dice": mean_dice(scores.whole_donor()),
            "n_cases": failed.size().reindex(change.index, fill_value=0),
            "n_failed": failed.sum().reindex(change.index, fill_value=0),
            "failure_pct": 100 * failed.mean(),
            "note": change["note"]
            .mask(recovered.isna() & change["estimate"].notna(), unchecked)
            .mask(recovered < MIN_RECOVERED_PCT, BLIND),
            "atrophy_recovered_pct": recovered,
            "relative_change_pct": (change["estimate"] / share).where(sees),
        },
        index=change.index,
    )
    return table.loc[order.index].reset_index(drop=True)


def _handicap(lesion: Scores, share: pd.Series, tier: pd.Series) -> pd.Series:
    """The sum of each method's differences from the others of its tier.

    A difference is paired, on the cases and structures that both have, unless they share none.
    """
    change = np.abs(lesion["delta_volume_pct"]) / share.to_numpy()[:, None]

    def overall(values: Array) -> Array:
        table = estimates.mean(values, lesion)
        return table["estimate"].to_numpy().reshape(-1, len(lesion.names) + 1)[:, -1]

    means = overall(change)
    handicaps = []
    for own, level in enumerate(tier):
        paired = overall(change[:, [own]] - change)
        differences = np.where(np.isnan(paired), means[own] - means, paired)
        handicaps.append(pd.Series(differences[tier == level]).sum(min_count=1))
    return pd.Series(handicaps, share.index, float).round(9)


def _beaten(signs: pd.Series, order: pd.Index) -> pd.Series:
    """For each method, those after it that are shown to move more."""
    wins = {*signs.index[signs < 0], *signs.index[signs > 0].swaplevel()}
    beaten = [
        ", ".join(other for other in order[place:] if (method, other) in wins)
        for place, method in enumerate(order)
    ]
    return pd.Series(beaten, order, object)


def mean_dice(scores: Scores) -> pd.Series:
    """Each person counts once, however many scans and cases they have."""
    by_case = pd.DataFrame(mean_of_known(scores["dice"], axis=2), columns=scores.methods)
    return by_case.groupby(scores.cases["person"]).mean().mean()
