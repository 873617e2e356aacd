"""Estimates for every method and structure at once, labelled and corrected as a table's rows."""

import numpy as np
import pandas as pd

from bids_lesionsim.analysis import crossed
from bids_lesionsim.analysis.rows import ALL, Scores
from bids_lesionsim.imaging.grid import Array

INTERVAL = ["estimate", "low", "high", "df", "n_cases", "n_people", "n_donors", "note"]
TEST = [*INTERVAL[:3], "low_adjusted", "high_adjusted", "p", "p_adjusted", *INTERVAL[3:]]


def columns(values: Array, scores: Scores) -> Array:
    """From (case, method, structure) to a column for each method's structures and their mean."""
    values = scores.with_all(values)
    return values.reshape(len(values), values.shape[1] * values.shape[2])


def mean(values: Array, scores: Scores) -> pd.DataFrame:
    return crossed.mean(columns(values, scores), scores.cases)


def size(values: Array, scores: Scores) -> pd.DataFrame:
    """The mean of what cannot be negative, and so is never tested against zero."""
    return crossed.size(columns(values, scores), scores.cases)


def ratio(above: Array, below: Array, scores: Scores) -> pd.DataFrame:
    # Where either is unknown both are, so that `ALL` averages the same structures in each.
    above, below = columns(above + 0 * below, scores), columns(below + 0 * above, scores)
    return crossed.size_ratio(above, below, scores.cases)


def labels(scores: Scores, subjects: pd.DataFrame | None = None) -> pd.DataFrame:
    """What each of `columns` is. `subjects` has a row for each method, or for each pair of them."""
    subjects = pd.DataFrame({"method": scores.methods}) if subjects is None else subjects
    return subjects.merge(pd.DataFrame({"structure": [*scores.names, ALL]}), how="cross")


def stacked(measures: dict[str, pd.DataFrame], labels: pd.DataFrame) -> pd.DataFrame:
    parts = [labels.assign(measure=measure).join(table) for measure, table in measures.items()]
    return pd.concat(parts, ignore_index=True)


def corrected(table: pd.DataFrame, subject: list[str], scores: Scores) -> pd.DataFrame:
    """Holm's p-values and Bonferroni's intervals, of means over whole loads.

    One family is a measure's structures for one `subject`, another its sums, and a third the
    measure's `ALL` rows.
    """
    owner = table.groupby(subject).ngroup().mask(table["structure"] == ALL, -1)
    family = [table["measure"], owner, table["structure"].isin(scores.sums)]
    p = table["p"].sort_values()
    sizes = p.groupby(family).transform("count").where(p.notna())
    # By hand, as statsmodels' Holm collects garbage on every call: seconds for a study's families.
    holm = (p * (sizes - p.groupby(family).cumcount())).groupby(family).cummax().clip(upper=1)
    alpha = np.where(table["low"].notna(), crossed.ALPHA / sizes.sort_index(), np.nan)
    low, high = crossed.interval(table, alpha, crossed.SKEW_OVER_LOADS)
    table = table.assign(p_adjusted=holm, low_adjusted=low, high_adjusted=high)
    return table[[*subject, "structure", "measure", *TEST]]
