"""Numbers and names as a reader wants them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, sums_of

MISSING = "n/a"
_OUR_NAMES = {each.name for each in ALL_STRUCTURES} | {s.name for s in sums_of(ALL_STRUCTURES)}
LOADS = {"drawn_ml": "as drawn on the donor", "load_ml": "as placed and visible on T1w"}


@dataclass(frozen=True)
class Point:
    """A few words to catch the eye, and the sentences that back them."""

    lead: str
    text: str = ""


def count_of(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def listed(items: Iterable[str], word: str = "and") -> str:
    *first, last = items
    return f"{', '.join(first)} {word} {last}" if first else last


def number(value: float, digits: int = 2, *, signed: bool = False, unit: str = "") -> str:
    if pd.isna(value):
        return MISSING
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z,.{digits}f}{unit}".replace("-", "−")


def percent(value: float, *, signed: bool = False) -> str:
    return number(value, signed=signed, unit="%")


def share(value: float) -> str:
    return number(value, 0, unit="%")


def upper_bound(value: float) -> str:
    """Rounded up, so that it stays a bound."""
    return percent(math.ceil(100 * value) / 100)


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def load(case: Any) -> str:
    """A case's lesion volume, of both kinds where both are known."""
    placed = f"{case.load_ml:.1f} ml placed"
    return placed if pd.isna(case.drawn_ml) else f"{case.drawn_ml:.1f} ml drawn and {placed}"


def sample(n_people: int, n_donors: int) -> str:
    return f"{count_of(n_people, 'person', 'people')} × {count_of(n_donors, 'donor')}"


def apparent(change_pct: float) -> str:
    """What a change that did not happen would be taken for."""
    if not round(change_pct, 2):
        return "under 0.01% apparent change"
    return f"{percent(abs(change_pct))} apparent {'atrophy' if change_pct < 0 else 'growth'}"


def loss_or_gain(low: float, high: float) -> str:
    if low * high > 0:
        least, most = sorted((abs(low), abs(high)))
        return f"{span(least, most)}% {'loss' if low < 0 else 'gain'}"
    return " to ".join(
        f"{percent(abs(end))} {'loss' if end < 0 else 'gain'}" for end in (low, high)
    )


def span(low: float, high: float, digits: int = 2, *, signed: bool = False) -> str:
    """Two ends, or one if they read the same."""
    return " to ".join(dict.fromkeys(number(end, digits, signed=signed) for end in (low, high)))


def estimate(row: Any, digits: int = 2, *, signed: bool = True) -> str:
    """A row of an analysis table: its estimate and, if it has one, its interval."""
    value = number(row.estimate, digits, signed=signed)
    if pd.isna(row.low):
        return value
    return f"{value} ({span(row.low, row.high, digits, signed=signed)})"


def structure(name: str) -> str:
    """As it stands in a sentence: `Left-Thalamus` is the left thalamus. A user's name is kept."""
    if name not in _OUR_NAMES:
        return name
    words = name.lower().removesuffix("-area").replace("-stem", "stem").replace("-", " ")
    return words.replace("deep grey", "deep grey matter")


def structure_title(name: str) -> str:
    return structure(name).capitalize() if name in _OUR_NAMES else name
