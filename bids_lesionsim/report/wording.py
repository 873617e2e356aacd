"""Numbers and names as a reader wants them."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, sums_of

MISSING = "n/a"
_OUR_NAMES = {each.name for each in ALL_STRUCTURES} | {s.name for s in sums_of(ALL_STRUCTURES)}


def count_of(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def number(value: float, digits: int = 2, *, signed: bool = False, unit: str = "") -> str:
    if pd.isna(value):
        return MISSING
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z,.{digits}f}{unit}".replace("-", "−")


def percent(value: float, *, signed: bool = False) -> str:
    return number(value, signed=signed, unit="%")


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
