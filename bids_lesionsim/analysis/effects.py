"""What lesions do to each method and structure, set against the controls."""

import numpy as np
import pandas as pd

from bids_lesionsim.analysis import crossed, estimates
from bids_lesionsim.analysis.estimates import INTERVAL, TEST
from bids_lesionsim.analysis.rows import CASE, Scores
from bids_lesionsim.imaging.grid import Array

PAIR = ["host", "donor"]
FULL_WEIGHT_ML = 10.0
# Fewer donors too often lack the rare heavy load, and the interval then misses.
MIN_DONORS_OVER_LOADS = 20
# A host has one noise case, whose size is skewed: a plain test would reject 8% of true nulls.
_NOISE_SKEW = 0.5
# Even with many donors, intervals of these measures miss too often or span orders of magnitude.
_NEVER_COVERED = r"ratio|^excess|^dice|^delta_dice|^distance_slope"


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
    to_noise, to_sham = (
        estimates.ratio(change, noise_change, lesion),
        estimates.ratio(change, sham_change, lesion),
    )
    distance = estimates.columns(lesion["lesion_distance_mm"], lesion)
    tables = {
        "volume_bias_pct": estimates.mean(bias, lesion),
        "bias_over_sham_pct": estimates.mean(bias - sham_bias, lesion),
        "abs_change_pct": estimates.size(change, lesion),
        "noise_abs_change_pct": estimates.size(noise_change, lesion),
        "sham_abs_change_pct": estimates.size(sham_change, lesion),
        "ratio_to_noise": crossed.with_skew_allowed(to_noise, _NOISE_SKEW),
        "ratio_to_sham": to_sham,
        "excess_over_noise_pct": _excess(change - noise_change, lesion, to_noise),
        "excess_over_sham_pct": _excess(change - sham_change, lesion, to_sham),
        "slope_pct_per_ml": _slope_per_ml(scores.of_kind("lesion")),
        "distance_slope_pct_per_mm": crossed.slope(
            estimates.columns(change, lesion), distance, cases
        ),
        "surface_distance_mm": estimates.size(surface, lesion),
        "surface_ratio_to_noise": crossed.with_skew_allowed(
            estimates.ratio(surface, noise_surface, lesion), _NOISE_SKEW
        ),
        "surface_ratio_to_sham": estimates.ratio(surface, sham_surface, lesion),
        "delta_dice": estimates.mean(lesion["delta_dice"], lesion),
        "agreement_dice": estimates.size(100 - lesion["agreement_dice"], lesion),
    }
    table = _with_agreement(_stacked(tables, estimates.labels(scores)))
    return estimates.corrected(table, ["method"], scores)


def comparisons(scores: Scores, between: Array | None = None) -> pd.DataFrame:
    """`method` less, or over, `other`, on the lesion cases that both segmented.

    `between` is two rows of methods' numbers; by default, every pair.
    """
    lesion = scores.whole_donor()
    first, second = np.triu_indices(len(scores.methods), 1) if between is None else between
    change = np.abs(lesion["delta_volume_pct"])
    surface, dice = lesion["surface_distance_mm"], lesion["dice"]
    ratio = estimates.ratio(change[:, first], change[:, second], lesion)
    tables = {
        "abs_change_pct": _excess(change[:, first] - change[:, second], lesion, ratio),
        "abs_change_ratio": ratio,
        "surface_distance_ratio": estimates.ratio(surface[:, first], surface[:, second], lesion),
        "dice": estimates.mean(dice[:, first] - dice[:, second], lesion),
    }
    names = pd.Index(scores.methods, dtype=object)
    pairs = pd.DataFrame({"method": names[first], "other": names[second]})
    return estimates.corrected(
        _stacked(tables, estimates.labels(scores, pairs)), ["method", "other"], scores
    )


def fills(scores: Scores, errors: pd.DataFrame) -> pd.DataFrame:
    """Each fill's error against the true image, and its ratio to `wmfill`'s on the same cases."""
    cases = scores.whole_donor().cases
    wide = errors.pivot(index=CASE, columns="remedy", values="error_pct").astype(float)
    wide = wide.reindex(pd.MultiIndex.from_frame(cases[CASE]))
    sizes = crossed.size(wide.to_numpy(), cases)
    tables = {"error_pct": sizes.assign(remedy=wide.columns)}
    if "wmfill" in wide:
        others = wide.drop(columns="wmfill")
        baseline = np.broadcast_to(wide[["wmfill"]], others.shape)
        ratios = crossed.size_ratio(others.to_numpy(), baseline, cases)
        tables["error_ratio_to_wmfill"] = ratios.assign(remedy=others.columns)
    table = _trusted(pd.concat(tables, names=["measure"]).reset_index())
    return table[["remedy", "measure", *INTERVAL]]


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


def _stacked(measures: dict[str, pd.DataFrame], labels: pd.DataFrame) -> pd.DataFrame:
    return _trusted(estimates.stacked(measures, labels))


def _trusted(table: pd.DataFrame) -> pd.DataFrame:
    """Of the intervals of means over whole loads, only those that are known to cover."""
    table = crossed.with_interval(table, crossed.SKEW_OVER_LOADS)
    why = f"too few donors, as a mean over unequal loads needs {MIN_DONORS_OVER_LOADS}"
    table = crossed.without_interval(table, table["n_donors"] < MIN_DONORS_OVER_LOADS, why)
    never = table["measure"].str.contains(_NEVER_COVERED)
    return crossed.without_interval(table, never, "none covers reliably for this measure")


def _excess(differences: Array, lesion: Scores, ratio: pd.DataFrame) -> pd.DataFrame:
    """A difference of two sizes, tested only where their `ratio` cannot be: if one is zero.

    The ratio's test asks the same question, and holds its level better when sizes are skewed.
    """
    table = estimates.mean(differences, lesion)
    return table.assign(p=table["p"].where(ratio["p"].isna()))


def _with_agreement(table: pd.DataFrame) -> pd.DataFrame:
    """From the Dice that is lost, whose mean is a size, to the Dice that is left."""
    lost = table[table["measure"] == "agreement_dice"]
    left = {"estimate": lost["estimate"], "low": lost["high"].clip(upper=100), "high": lost["low"]}
    table.loc[lost.index, list(left)] = 100 - pd.DataFrame(left)
    return table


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
    change = pd.DataFrame(estimates.columns(lesion["delta_volume_pct"], lesion))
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
