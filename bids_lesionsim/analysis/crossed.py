"""Estimates whose intervals treat people and donors as two crossed random samples.

Cases are first averaged within each pair of a person and a donor. The variance is a two-way
jackknife: people left out, plus donors left out, minus the interaction that both count. For the
mean of a complete design that is the crossed analysis of variance, and it carries over to
missing cases, ratios and slopes. Every function estimates many columns at once, and
`with_interval` adds intervals to its rows.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse, special

from bids_lesionsim.imaging.grid import Array

ALPHA = 0.05
MIN_UNITS = 3
# For a mean over people alone. Fewer give intervals such as -60 to 240% of the atrophy, and to
# keep only the narrow ones would be to keep those that miss.
MIN_PEOPLE_ALONE = 6
# A size whose interval's ends differ by more than this factor gets none: it would say nothing.
MAX_FOLD = 50
# How far an interval allows for skewed effects. `benchmarks.inference` measures what they cover.
SKEW_AT_ONE_LOAD, SKEW_OVER_LOADS = 2.0, 4.0
_CENTRING_SWEEPS = 8
_ROUNDING = 1e-9
_UNKNOWN, _CONSTANT = "no case has this measure", "the same in every case"


def mean(values: Array, cases: pd.DataFrame) -> pd.DataFrame:
    """A row for each column of `values`, whose rows are `cases`. NaN is a missing case."""
    return ratio(values, np.ones_like(values), cases)


def ratio(above: Array, below: Array, cases: pd.DataFrame) -> pd.DataFrame:
    """The mean of `above` over the mean of `below`."""
    return _jackknife(np.divide, [above, below], cases)


def size(values: Array, cases: pd.DataFrame) -> pd.DataFrame:
    """`mean` for what cannot be negative: its interval stays above zero, and there is no test."""
    table = _jackknife(_log_ratio, [values, np.ones_like(values)], cases, logarithm=True)
    return table.assign(p=np.nan)


def size_ratio(above: Array, below: Array, cases: pd.DataFrame) -> pd.DataFrame:
    """`ratio` for what cannot be negative, tested against 1.

    It is estimated as a logarithm, which one heavy donor sways far less than it does a difference.
    """
    return _jackknife(_log_ratio, [above, below], cases, logarithm=True)


def slope(y: Array, x: Array, cases: pd.DataFrame) -> pd.DataFrame:
    """The least-squares slope of `y` on `x`."""
    return _jackknife(_slope_of_sums, [np.ones_like(x), x, y, x * x, x * y], cases)


def mean_of_people(values: Array, cases: pd.DataFrame) -> pd.DataFrame:
    """`mean` for cases that have no donor. Skew may go either way, so both ends allow for it."""
    known = pd.DataFrame(values)
    people = known.groupby(cases["person"].to_numpy()).mean()
    estimate, n_people, se = people.mean(), people.count(), people.sem()
    constant = se <= _ROUNDING * np.maximum(abs(estimate), 1)
    note = np.select(
        [n_people == 0, n_people < MIN_PEOPLE_ALONE, constant],
        [_UNKNOWN, f"too few people: intervals need {MIN_PEOPLE_ALONE}", _CONSTANT],
        "",
    )
    df = (n_people - 1).where(note == "")
    margin = se * special.stdtrit(df, 1 - ALPHA / 2) * _stretch(df, SKEW_AT_ONE_LOAD)
    return pd.DataFrame(
        {
            "estimate": estimate,
            "low": estimate - margin,
            "high": estimate + margin,
            "n_cases": known.count(),
            "n_people": n_people,
            "note": note,
        }
    )


def shortage(n_people: int, n_donors: int) -> str:
    """Why so few units support no claim, or "" if they are enough."""
    if min(n_people, n_donors) >= MIN_UNITS:
        return ""
    return (
        f"too few people ({n_people}) or donors ({n_donors}): "
        f"intervals and tests need {MIN_UNITS} of each"
    )


def interval(table: pd.DataFrame, alpha: float | Array, skew: float) -> tuple[Array, Array]:
    """The ends of each estimate's interval at level 1 − `alpha`.

    It is Student's, with the end that lies away from zero moved further out. A sample that lacks
    the rare, strongly affected person or donor understates both the effect and its spread.
    """
    estimate, se, df = (table[name].to_numpy(float) for name in ("estimate", "se", "df"))
    near = se * special.stdtrit(df, 1 - alpha / 2)
    far, relative = near * _stretch(df, skew), table["relative"].to_numpy(bool)
    return (
        np.where(relative, estimate * np.exp(-near), estimate - np.where(estimate < 0, far, near)),
        np.where(relative, estimate * (1 + far), estimate + np.where(estimate < 0, near, far)),
    )


def with_interval(table: pd.DataFrame, skew: float) -> pd.DataFrame:
    """Adds the 95% interval, as `low` and `high`."""
    low, high = interval(table, ALPHA, skew)
    why = f"too few donors or people, so that it would span over {MAX_FOLD}-fold"
    too_wide = table["relative"] & (high > MAX_FOLD * low)
    return without_interval(table.assign(low=low, high=high), too_wide, why)


def without_interval(table: pd.DataFrame, rows: pd.Series, why: str) -> pd.DataFrame:
    """The estimates and tests of `rows` stay, and their note says why."""
    rows = rows & table["se"].notna()
    low, high = table["low"].mask(rows), table["high"].mask(rows)
    return table.assign(low=low, high=high, note=table["note"].mask(rows, f"no interval: {why}"))


def with_skew_allowed(ratios: pd.DataFrame, skew: float) -> pd.DataFrame:
    """The rows of a `size_ratio`, with a stricter test."""
    t = np.abs(np.log(ratios["estimate"].where(ratios["se"].notna()))) / ratios["se"]
    return ratios.assign(p=2 * special.stdtr(ratios["df"], -t / _stretch(ratios["df"], skew)))


def _stretch(df: Array, skew: float) -> Array:
    """Skew shifts the quantiles of t in proportion to 1 / √n."""
    return 1 + skew / np.sqrt(df + 1)


def _log_ratio(above: Array, below: Array) -> Array:
    return np.log(above / below)


def _slope_of_sums(n: Array, x: Array, y: Array, xx: Array, xy: Array) -> Array:
    spread = n * xx - x * x
    return np.where(spread > _ROUNDING * np.maximum(n * xx, 1), (n * xy - x * y) / spread, np.nan)


def _jackknife(
    statistic: Callable[..., Array],
    terms: Sequence[Array],
    cases: pd.DataFrame,
    logarithm: bool = False,
) -> pd.DataFrame:
    """`statistic` takes the sum of each of `terms`, so that to leave a unit out is to subtract."""
    sums, counts = _pair_means(np.stack(terms, axis=1), cases)
    present = counts > 0
    people, donors = present.any(axis=1), present.any(axis=0)
    n_people, n_donors = people.sum(axis=0), donors.sum(axis=0)
    total = sums.sum(axis=(0, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = statistic(*total)

        def shift_without(part: Array) -> Array:
            return statistic(*np.moveaxis(total - part, -2, 0)) - estimate

        by_person = (shift_without(sums.sum(axis=1)) ** 2).sum(axis=0) * (1 - 1 / n_people)
        by_donor = (shift_without(sums.sum(axis=0)) ** 2).sum(axis=0) * (1 - 1 / n_donors)
        shared = _interaction(shift_without(sums), present)
        # Neither people nor donors can explain less than nothing.
        variance = by_person + by_donor - np.fmin(shared, np.minimum(by_person, by_donor))
        df = _degrees_of_freedom(variance, by_person, by_donor, n_people, n_donors)
        se = np.sqrt(variance)

    notes = [_note(*each) for each in zip(n_people, n_donors, estimate, se, strict=True)]
    sound = np.array(notes) == ""
    se, df = np.where(sound, [se, df], np.nan)
    p = 2 * special.stdtr(df, -np.abs(estimate / se))
    if logarithm:
        estimate = np.exp(estimate)
    return pd.DataFrame(
        {
            "estimate": np.where(np.isfinite(estimate), estimate, np.nan),
            "se": se,
            "relative": logarithm,
            "df": df,
            "p": p,
            "n_cases": counts.sum(axis=(0, 1)),
            "n_people": n_people,
            "n_donors": n_donors,
            "note": notes,
        }
    )


def _pair_means(terms: Array, cases: pd.DataFrame) -> tuple[Array, Array]:
    """From (case, term, column) to (person, donor, term, column), and the cases behind each."""
    person, people = pd.factorize(cases["person"])
    donor, donors = pd.factorize(cases["donor_person"])
    known = np.asarray(np.isfinite(terms).all(axis=1, keepdims=True))
    pair, n_cases = person * len(donors) + donor, len(cases)
    shape = len(people) * len(donors), n_cases
    members = sparse.csr_array((np.ones(n_cases, int), (pair, np.arange(n_cases))), shape)

    def added_up(values: Array) -> Array:
        flat = values.reshape(n_cases, values.shape[1] * values.shape[2])
        return (members @ flat).reshape(len(people), len(donors), *values.shape[1:])

    sums, counts = added_up(np.where(known, terms, 0)), added_up(known)
    return sums / np.maximum(counts, 1), counts[:, :, 0]


def _interaction(shifts: Array, present: Array) -> Array:
    """The variance that is left when the people's and the donors' effects are taken away."""
    residuals = np.where(present, shifts, 0)
    for axis in (0, 1) * _CENTRING_SWEEPS:
        sizes = np.maximum(present.sum(axis=axis, keepdims=True), 1)
        residuals -= present * residuals.sum(axis=axis, keepdims=True) / sizes
    n_pairs = present.sum(axis=(0, 1))
    df = n_pairs - present.any(axis=0).sum(axis=0) - present.any(axis=1).sum(axis=0) + 1
    return (residuals**2).sum(axis=(0, 1)) * (n_pairs - 1) ** 2 / (n_pairs * np.maximum(df, 1))


def _degrees_of_freedom(
    variance: Array, by_person: Array, by_donor: Array, n_people: Array, n_donors: Array
) -> Array:
    """The harmonic mean of Satterthwaite's and those of the scarcer kind of unit.

    Satterthwaite's alone are too many whenever a few people happen to agree, and that doubles
    the false claims at the small p-values that survive correction.
    """
    satterthwaite = variance**2 / (by_person**2 / (n_people - 1) + by_donor**2 / (n_donors - 1))
    scarcer = np.minimum(n_people, n_donors) - 1
    return np.maximum(2 / (1 / satterthwaite + 1 / scarcer), scarcer)


def _note(n_people: int, n_donors: int, estimate: float, se: float) -> str:
    if not n_people:
        return _UNKNOWN
    if reason := shortage(n_people, n_donors):
        return reason
    if not np.isfinite(se):
        return "too few people or donors vary in this measure"
    return "" if se > _ROUNDING * max(abs(estimate), 1) else _CONSTANT
