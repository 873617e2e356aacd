"""Dates and counts of days, as BIDS has them and as spreadsheets save them again."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from bids_lesionsim.errors import InputError

_TIME_OF_DAY = re.compile(
    r"(T|,? |:)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AP]\.?M\.?)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?$", re.I
)
_WEEKDAY_OR_ORDINAL = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)", re.I)
_CLEAR = tuple(
    form.replace("M", month)
    for form in ("%Y %m %d", "%d M %Y", "M %d %Y", "%Y M %d", "%d M %y", "M %d %y")
    for month in ("%b", "%B")
)
_ORDERS = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",))
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30).toordinal()


def read_dates(cells: Iterable[str], table: Path) -> dict[str, date]:
    """The day of each cell of one column. 03/04/2021 is read only if its neighbours tell how."""
    readings = {cell: _readings(cell) for cell in cells}
    for cell, days in readings.items():
        if not any(days):
            raise InputError(f"{table}: `{cell}` is not a whole date. Write it as 2021-04-23.")
    orders = [n for n in range(len(_ORDERS)) if all(days[n] for days in readings.values())]
    if not orders:
        listed = ", ".join(f"`{cell}`" for cell, days in readings.items() if not all(days))
        raise InputError(
            f"{table} mixes dates with the day first and the month first: {listed}. "
            "Write them as 2021-04-23."
        )
    dates = {}
    for cell, days in readings.items():
        dates[cell], *others = sorted({day for n in orders if (day := days[n])})
        if others:
            raise InputError(
                f"{table}: the date `{cell}` is ambiguous, as it may be {dates[cell]:%d %B %Y} or "
                f"{others[0]:%d %B %Y}. Write the year first, as in {dates[cell]}."
            )
    return dates


def read_days(cell: str, table: Path) -> float:
    text = re.sub(r"[\s'’]|d(ays?)?$", "", cell.lower()).replace("−", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", text):
        raise InputError(
            f"{table}: `{cell}` days is ambiguous, as its mark may be for thousands or for "
            "decimals. Write whole days, with no mark."
        )
    if grouped := re.fullmatch(r"([+-]?\d{1,3})([.,])(\d{3})(?!\2)[.,](\d+)", text):
        text = f"{grouped[1]}{grouped[3]}.{grouped[4]}"
    if not re.fullmatch(r"[+-]?\d+([.,]\d*)?(e[+-]?\d\d?)?", text):
        raise InputError(f"{table}: `{cell}` is not a number of days. Write one such as 365.")
    return float(text.replace(",", "."))


def _readings(cell: str) -> list[date | None]:
    """The date that the cell is in each of `_ORDERS`, if any."""
    text = _TIME_OF_DAY.sub("", unicodedata.normalize("NFKC", cell).lstrip("'"))
    if serial := re.fullmatch(r"(\d{5})([.,]\d+)?", text):
        return [date.fromordinal(_SPREADSHEET_DAY_ZERO + int(serial[1]))] * len(_ORDERS)
    # DICOM's dates have no separators.
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(T?\d{6})?(\.\d+)?$", r"\1 \2 \3", text)
    words = " ".join(re.findall(r"\d+|[a-z]+", _WEEKDAY_OR_ORDINAL.sub("", text.lower())))
    return [_parsed(words.replace("sept ", "sep "), (*_CLEAR, *order)) for order in _ORDERS]


def _parsed(words: str, forms: Iterable[str]) -> date | None:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(words, form).date()
    return None
