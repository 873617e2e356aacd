"""What lesions do to each method and structure, set against the controls."""

from itertools import combinations

import numpy as np
import pandas as pd

from bids_lesionsim.analysis import crossed
from bids_lesionsim.analysis.rows import ALL, CASE, Scores
from bids_lesionsim.imaging.grid import Array

INTERVAL = ["estimate", "low", "high", "df", "n_cases", "n_people", "n_donors", "note"]
TEST = [*INTERVAL[:3], "low_adjusted", "high_adjusted", "p", "p_adjusted", *INTERVAL[3:]]
PAIR = ["host", "donor"]
FULL_WEIGHT_ML = 10.0


def effects(scores: Scores) -> pd.DataFrame:
    """A row for each measure, method and structure."""
    lesion = scores.whole_donor()
    cases, sham, noise = lesion.cases, scores.of_kind("sham"), scores.of_kind("noise")

    def beside_controls(metric: str) -> tuple[Array, Array, Array]:
        return (
            np.abs(lesion[metric]),
            _matched(np.abs(noise[metric]), noise.cases, cases, ["host"]),
            _matched(np.abs(sham[metric]), sham.cases, cases, PAIR),
        )

    bias = lesion["delta_volume_pct"]
    change, noise_change, sham_change = beside_controls("delta_volume_pct")
    surface, noise_surface, sham_surface = beside_controls("surface_distance_mm")
    sham_bias = _matched(sham["delta_volume_pct"], sham.cases, cases, PAIR)
    to_noise, to_sham = _ratio(change, noise_change, lesion), _ratio(change, sham_change, lesion)
    distance = _columns(lesion["lesion_distance_mm"], lesion)
    tables = {
        "volume_bias_pct": _mean(bias, lesion),
        "bias_over_sham_pct": _mean(bias - sham_bias, lesion),
        "abs_change_pct": _size(change, lesion),
        "noise_abs_change_pct": _size(noise_change, lesion),
        "sham_abs_change_pct": _size(sham_change, lesion),
        "ratio_to_noise": to_noise,
        "ratio_to_sham": to_sham,
        "excess_over_noise_pct": _excess(change - noise_change, lesion, to_noise),
        "excess_over_sham_pct": _excess(change - sham_change, lesion, to_sham),
        "slope_pct_per_ml": _slope_per_ml(scores.of_kind("lesion")),
        "distance_slope_pct_per_mm": crossed.slope(_columns(change, lesion), distance, cases),
        "surface_distance_mm": _size(surface, lesion),
        "surface_ratio_to_noise": _ratio(surface, noise_surface, lesion),
        "surface_ratio_to_sham": _ratio(surface, sham_surface, lesion),
        "delta_dice": _mean(lesion["delta_dice"], lesion),
        "agreement_dice": _agreement(lesion["agreement_dice"], lesion),
    }
    return _corrected(
        _labelled(tables, pd.DataFrame({"method": scores.methods}), scores), ["method"], scores
    )


def comparisons(scores: Scores) -> pd.DataFrame:
    """`method` less, or over, `other`, on the lesion cases that both segmented."""
    lesion = scores.whole_donor()
    first, second = np.triu_indices(len(scores.methods), 1)
    change = np.abs(lesion["delta_volume_pct"])
    surface, dice = lesion["surface_distance_mm"], lesion["dice"]
    ratio = _ratio(change[:, first], change[:, second], lesion)
    tables = {
        "abs_change_pct": _excess(change[:, first] - change[:, second], lesion, ratio),
        "abs_change_ratio": ratio,
        "surface_distance_ratio": _ratio(surface[:, first], surface[:, second], lesion),
        "dice": _mean(dice[:, first] - dice[:, second], lesion),
    }
    pairs = pd.DataFrame(combinations(scores.methods, 2), columns=["method", "other"])
    return _corrected(_labelled(tables, pairs, scores), ["method", "other"], scores)


def doses(scores: Scores) -> pd.DataFrame:
    """The points of the dose curves."""
    methods, parts = pd.DataFrame({"method": scores.methods}), []
    for dose_ml, cases in scores.cases.groupby("dose_ml"):
        lesion = scores.take(cases)
        bias = lesion["delta_volume_pct"]
        tables = {
            "volume_bias_pct": _mean(bias, lesion),
            "abs_change_pct": _size(abs(bias), lesion),
        }
        table = _labelled(tables, methods, scores)
        parts.append(table.assign(dose_ml=dose_ml, load_ml=cases["load_ml"].mean()))
    columns = ["method", "structure", "dose_ml", "load_ml", "measure", *INTERVAL]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def fills(scores: Scores, errors: pd.DataFrame) -> pd.DataFrame:
    """Each fill's error against the true image, and its ratio to `wmfill`'s on the same cases."""
    cases = scores.whole_donor().cases
    wide = errors.pivot(index=CASE, columns="remedy", values="error_pct").astype(float)
    wide = wide.reindex(pd.MultiIndex.from_frame(cases[CASE]))
    sizes = crossed.size_ratio(wide.to_numpy(), np.ones(wide.shape), cases)
    tables = {"error_pct": sizes.assign(remedy=wide.columns)}
    if "wmfill" in wide:
        others = wide.drop(columns="wmfill")
        baseline = np.broadcast_to(wide[["wmfill"]], others.shape)
        ratios = crossed.size_ratio(others.to_numpy(), baseline, cases)
        tables["error_ratio_to_wmfill"] = ratios.assign(remedy=others.columns)
    return pd.concat(tables, names=["measure"]).reset_index()[["remedy", "measure", *INTERVAL]]


def larger(table: pd.DataFrame, ratio: str, difference: str) -> pd.Series:
    """1 where the first of two sizes is shown to be larger, -1 smaller, 0 neither; NaN untested.

    `table` holds rows of `effects` or `comparisons`, and its labels become the index.
    """
    labels = [column for column in table if column not in ("measure", *TEST)]
    ratios, differences = (
        table[table["measure"] == measure].set_index(labels) for measure in (ratio, difference)
    )
    p = ratios["p_adjusted"].fillna(differences["p_adjusted"])
    return (np.sign(differences["estimate"]) * (p < crossed.ALPHA)).where(p.notna())


def above_control(table: pd.DataFrame, control: str) -> pd.Series:
    """`larger`, for the change with lesions against that with `noise` or `sham`."""
    return larger(table, f"ratio_to_{control}", f"excess_over_{control}_pct")


def _columns(values: Array, scores: Scores) -> Array:
    """From (case, method, structure) to a column for each method's structures and their mean."""
    values = scores.with_all(values)
    return values.reshape(len(values), values.shape[1] * values.shape[2])


def _mean(values: Array, lesion: Scores) -> pd.DataFrame:
    return crossed.mean(_columns(values, lesion), lesion.cases)


def _ratio(above: Array, below: Array, lesion: Scores) -> pd.DataFrame:
    # Where either is unknown both are, so that `ALL` averages the same structures in each.
    above, below = _columns(above + 0 * below, lesion), _columns(below + 0 * above, lesion)
    return crossed.size_ratio(above, below, lesion.cases)


def _excess(differences: Array, lesion: Scores, ratio: pd.DataFrame) -> pd.DataFrame:
    """A difference of two sizes, tested only where their `ratio` cannot be: if one is zero.

    The ratio's test asks the same question, and holds its level better when sizes are skewed.
    """
    table = _mean(differences, lesion)
    return table.assign(p=table["p"].where(ratio["p"].isna()))


def _size(values: Array, lesion: Scores) -> pd.DataFrame:
    """The mean of what cannot be negative, and so is never tested against zero."""
    return _ratio(values, np.ones_like(values), lesion).assign(p=np.nan)


def _agreement(dice: Array, lesion: Scores) -> pd.DataFrame:
    lost = _size(100 - dice, lesion)
    low = (100 - lost["high"]).clip(lower=0)
    return lost.assign(estimate=100 - lost["estimate"], low=low, high=100 - lost["low"])


def _matched(values: Array, source: pd.DataFrame, cases: pd.DataFrame, on: list[str]) -> Array:
    """For each of `cases`, the mean of the `source` cases' values that agree with it `on`."""
    flat = values.reshape(len(values), np.prod(values.shape[1:]))
    means = pd.DataFrame(flat, index=source.set_index(on).index).groupby(level=on).mean()
    matched = means.reindex(cases.set_index(on).index)
    return matched.to_numpy().reshape(len(cases), *values.shape[1:])


def _slope_per_ml(lesion: Scores) -> pd.DataFrame:
    """A line for each host and donor, through the healthy case, the doses and the whole donor.

    Each line weighs as much as its largest load, as a light donor's slope is mostly noise; but
    only up to `FULL_WEIGHT_ML`, or one heavy donor would be the whole sample.
    """
    change = pd.DataFrame(_columns(lesion["delta_volume_pct"], lesion))
    load_ml = (0 * change).add(lesion.cases["load_ml"], axis=0)
    pair = lesion.cases.groupby(PAIR, sort=False).ngroup()
    x, y, xx, xy = (
        term.groupby(pair).sum() for term in (load_ml, change, load_ml**2, load_ml * change)
    )
    n = change.groupby(pair).count() + 1  # the healthy case adds nothing else: it lies at (0, 0)
    slopes = (n * xy - x * y) / (n * xx - x * x)
    weights = load_ml.groupby(pair).max().clip(upper=FULL_WEIGHT_ML)
    pairs = lesion.cases.drop_duplicates(PAIR)
    table = crossed.ratio((weights * slopes).to_numpy(), weights.to_numpy(), pairs)
    return table.assign(n_cases=change.count())


def _labelled(
    tables: dict[str, pd.DataFrame], subjects: pd.DataFrame, scores: Scores
) -> pd.DataFrame:
    """Stack the estimates of each measure, saying which of `_columns` each row is."""
    labels = subjects.merge(pd.DataFrame({"structure": [*scores.names, ALL]}), how="cross")
    parts = [labels.assign(measure=measure).join(table) for measure, table in tables.items()]
    return pd.concat(parts, ignore_index=True)


def _corrected(table: pd.DataFrame, subject: list[str], scores: Scores) -> pd.DataFrame:
    """Holm's p-values and Bonferroni's intervals.

    One family is a measure's structures for one `subject`, another its sums, and a third the
    measure's `ALL` rows.
    """
    owner = table.groupby(subject).ngroup().mask(table["structure"] == ALL, -1)
    family, p = (
        [table["measure"], owner, table["structure"].isin(scores.sums)],
        table["p"].sort_values(),
    )
    sizes = p.groupby(family).transform("count").where(p.notna())
    # By hand, as statsmodels' Holm collects garbage on every call: seconds for a study's families.
    holm = (p * (sizes - p.groupby(family).cumcount())).groupby(family).cummax().clip(upper=1)
    low, high = crossed.interval(table, crossed.ALPHA / sizes.sort_index().to_numpy())
    table = table.assign(p_adjusted=holm, low_adjusted=low, high_adjusted=high)
    return table[[*subject, "structure", "measure", *TEST]]
