"""The bias at a given lesion volume, which far fewer donors can estimate than a mean over loads."""

import numpy as np
import pandas as pd

from bids_lesionsim.analysis import crossed, estimates
from bids_lesionsim.analysis.estimates import INTERVAL
from bids_lesionsim.analysis.rows import LOAD_KINDS, Scores, load_column
from bids_lesionsim.imaging.grid import Array

STATED_LOADS_ML = (2.0, 10.0, 20.0)
# A case stands for a stated load only if its own is within this factor of it.
MAX_SCALING = 1.5


def doses(scores: Scores) -> pd.DataFrame:
    """At each dose that was made."""
    parts = [
        _bias(scores.take(cases)["delta_volume_pct"], scores.take(cases)).assign(
            dose_ml=dose_ml, **cases[["load_ml", "drawn_ml"]].mean()
        )
        for dose_ml, cases in scores.cases.groupby("dose_ml")
    ]
    return _table(parts, ["dose_ml", "load_ml", "drawn_ml"])


def whole_loads(scores: Scores) -> pd.DataFrame:
    """Each donor's changes over the hosts, as a description."""
    lesion = scores.whole_donor()
    donor = lesion.cases["donor"]
    change = pd.DataFrame(estimates.columns(lesion["delta_volume_pct"], lesion)).groupby(donor)
    figures = {"mean_pct": change.mean(), "min_pct": change.min(), "max_pct": change.max()}
    donors = lesion.cases.groupby("donor")[["load_ml", "drawn_ml"]].mean().reset_index()
    table = donors.merge(estimates.labels(scores), how="cross")
    return table.assign(**{name: each.to_numpy().ravel() for name, each in figures.items()})


def at_stated_loads(scores: Scores) -> pd.DataFrame:
    """In each host, from each donor's nearest dose or whole load, scaled in proportion.

    A method takes the nearest that it was run on, so one that had no doses has whole loads.
    """
    lesion, column = scores.of_kind("lesion"), load_column(scores.cases)
    cases, load_ml = lesion.cases, lesion.cases[column]
    usual_ml = load_ml.groupby(cases["case"]).transform("mean")
    measured = pd.DataFrame(~np.isnan(lesion["delta_volume_pct"]).all(axis=2))
    ran = measured.groupby(cases["case"]).transform("any")
    parts = []
    for stated_ml in STATED_LOADS_ML:
        gap = np.abs(np.log(usual_ml / stated_ml))
        gaps = (1.0 * ran).where(ran).mul(gap.where(gap <= np.log(MAX_SCALING)), axis=0)
        nearest = gaps == gaps.groupby([cases["host"], cases["donor"]]).transform("min")
        if (used := nearest.any(axis=1)).any():
            near = lesion.take(cases[used])
            scale = (1.0 * nearest).where(nearest).mul(stated_ml / load_ml, axis=0)[used]
            table = _bias(near["delta_volume_pct"] * scale.to_numpy()[..., None], near)
            parts.append(table.assign(stated_ml=stated_ml, volume_is=LOAD_KINDS[column]))
    return _table(parts, ["stated_ml", "volume_is"])


def _bias(change: Array, scores: Scores) -> pd.DataFrame:
    measures = {
        "volume_bias_pct": estimates.mean(change, scores),
        "abs_change_pct": estimates.size(np.abs(change), scores),
    }
    return estimates.stacked(measures, estimates.labels(scores))


def _table(parts: list[pd.DataFrame], load: list[str]) -> pd.DataFrame:
    columns = ["method", "structure", *load, "measure", *INTERVAL]
    if not parts:
        return pd.DataFrame(columns=columns)
    table = pd.concat(parts, ignore_index=True)
    return crossed.with_interval(table, crossed.SKEW_AT_ONE_LOAD)[columns]
