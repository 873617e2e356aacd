"""A row of change.tsv, and a cohort's mean of such rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

DAYS_A_YEAR = 365.25
COLUMNS = (
    *("person", "baseline", "followup", "days", "structure"),
    *("change_pct", "change_pct_per_year", "error_pct", "warnings"),
)


@dataclass(frozen=True)
class Change:
    """One structure's change between two visits of one person.

    Attributes
    ----------
    person, baseline, followup : str
        The person, and the names of the two scans.
    days : float or None
        The time between them, if it is known.
    structure : str
        A structure, a sum, or ``Brain``.
    change_pct : float or None
        100 × (followup / baseline − 1). None where there is no number to trust.
    change_pct_per_year : float or None
        `change_pct` × 365.25 / `days`.
    error_pct : float or None
        The standard error of `change_pct`.
    warnings : sequence of str
        Why there is no number, and any lesser doubts.
    same_protocol : bool
        False if the scans differ in contrast, gadolinium or slice thickness.
    """

    person: str
    baseline: str
    followup: str
    days: float | None
    structure: str
    change_pct: float | None
    change_pct_per_year: float | None
    error_pct: float | None
    warnings: Sequence[str]
    same_protocol: bool = True


@dataclass(frozen=True)
class CohortMean:
    """A row of cohort.tsv. `low` and `high` bound the 95% interval; `group` None is everyone."""

    group: str | None
    structure: str
    n_people: int
    n_left_out: int
    change_pct_per_year: float | None
    low: float | None
    high: float | None


def cohort_means(changes: Iterable[Change], groups: Mapping[str, str]) -> Iterator[CohortMean]:
    """Everyone's, and then each group's. `groups` is by person.

    A person counts once, by the longest pair of visits that has a rate and one protocol.
    """
    rows: dict[str, dict[str, list[Change]]] = defaultdict(lambda: defaultdict(list))
    for change in changes:
        rows[change.structure][change.person].append(change)
    for group in (None, *sorted(set(groups.values()))):
        for structure, people in rows.items():
            members = [own for who, own in people.items() if group in (None, groups.get(who))]
            rates = [rate for own in members if (rate := _longest_rate(own)) is not None]
            mean = float(np.mean(rates)) if rates else None
            yield CohortMean(
                group, structure, len(rates), len(members) - len(rates), mean, *_interval(rates)
            )


def _longest_rate(changes: Sequence[Change]) -> float | None:
    usable = [c for c in changes if c.same_protocol and c.change_pct_per_year is not None]
    return max(usable, key=lambda c: c.days or 0).change_pct_per_year if usable else None


def _interval(rates: Sequence[float]) -> tuple[float, float] | tuple[None, None]:
    """Student's, from the spread between people, which includes the error of measurement."""
    if len(rates) < 2:
        return None, None
    reach = stdtrit(len(rates) - 1, 0.975) * np.std(rates, ddof=1) / np.sqrt(len(rates))
    return float(np.mean(rates) - reach), float(np.mean(rates) + reach)
