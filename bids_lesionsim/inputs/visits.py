"""A person's visits: which scan stands for each, when it was, and their order."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path

from bids_lesionsim.errors import InputError, Problems
from bids_lesionsim.inputs.dates import read_dates, read_days
from bids_lesionsim.inputs.filenames import BidsFile
from bids_lesionsim.inputs.reading import read_patients
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.people import loose_label
from bids_lesionsim.model.scans import Scan
from bids_lesionsim.tsv import read_rows

log = logging.getLogger(__name__)

_PROTOCOL_ENTITIES = ("acq", "ce", "rec", "echo", "space", "res")
_LARGEST_DISAGREEMENT_DAYS = 1.5
_MOST_LISTED = 12

Rows = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Series:
    """One person's scans, a visit each, in order. `days` count from any origin; None is unknown."""

    person: str
    scans: Sequence[Scan]
    days: Sequence[float | None]


def read_series(root: Path, selection: Selection) -> list[Series]:
    """Every chosen person who has two visits or more."""
    scans = read_patients(root, selection)
    subjects = {_entities(scan)["sub"] for scan in scans}
    # One person's visits may lie under several subjects, and must not be split over jobs.
    if selection.participants and (
        more := {s for x in scans for s in x.subjects_of_person} - subjects
    ):
        scans = read_patients(root, replace(selection, participants=(*subjects, *more)))
    people: dict[str, list[Scan]] = defaultdict(list)
    for scan in sorted(scans, key=lambda scan: natural_order(scan.name)):
        people[scan.person].append(scan)

    series, problems, tables = [], Problems(), cache(_rows_if_any)
    for person, own in people.items():
        if len(visits := _one_for_each_visit(own)) > 1:
            with problems.collect():
                series.append(_in_order(person, visits, _days(visits, tables)))
    problems.raise_if_any()
    _name("These have only one visit, and are left out", people.keys() - {s.person for s in series})
    untimed = {
        x.name for s in series for x, day in zip(s.scans, s.days, strict=True) if day is None
    }
    _name("These have no `acq_time` or `days`, so no rate, and go by their names' order", untimed)
    return series


def subject_of(scan: Scan) -> str:
    return _entities(scan)["sub"]


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `ses-2` before `ses-10`."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.lower())]


def _entities(scan: Scan) -> Mapping[str, str]:
    return BidsFile.parse(scan.t1w).entities


def _name(what: str, names: set[str]) -> None:
    if names:
        listed = sorted(names, key=natural_order)
        more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
        log.warning("%s: %s%s.", what, ", ".join(listed[:_MOST_LISTED]), more)


def _one_for_each_visit(scans: Sequence[Scan]) -> list[Scan]:
    """Of a session's scans: the kind that most sessions have, then a plain one, then the first."""

    def kind(scan: Scan) -> tuple[str | None, ...]:
        return tuple(map(_entities(scan).get, _PROTOCOL_ENTITIES))

    sessions: dict[tuple[str, str | None], list[Scan]] = defaultdict(list)
    for scan in scans:
        sessions[subject_of(scan), _entities(scan).get("ses")].append(scan)
    counts = Counter(each for own in sessions.values() for each in set(map(kind, own)))
    chosen = [
        min(own, key=lambda scan: (-counts[kind(scan)], "ce" in _entities(scan)))
        for own in sessions.values()
    ]
    if len(chosen) > 1:
        spare = {scan.name for scan in scans if scan not in chosen}
        _name("A visit takes one scan (choose with --bids-filter-file). Left out", spare)
    return chosen


def _in_order(person: str, scans: Sequence[Scan], days: Mapping[Scan, float]) -> Series:
    """A visit with no time keeps the place that its name gives it."""
    timed = iter(sorted(days, key=days.__getitem__))
    ordered = [next(timed) if scan in days else scan for scan in scans]
    return Series(person, ordered, [days.get(scan) for scan in ordered])


def _days(scans: Sequence[Scan], tables: Callable[..., Rows]) -> dict[Scan, float]:
    """By the column that times the most visits. Where both time two, they must agree."""
    by_date, by_count = (
        {scan: day for scan in scans if (day := _day(scan, column, tables)) is not None}
        for column in ("acq_time", "days")
    )
    for first, second in combinations([s for s in by_date if s in by_count], 2):
        dated, counted = (days[second] - days[first] for days in (by_date, by_count))
        if abs(dated - counted) > _LARGEST_DISAGREEMENT_DAYS:
            raise InputError(
                f"From {first.name} to {second.name} it is {dated:g} days by `acq_time`, and "
                f"{counted:g} by `days`. Correct the tables in {first.dataset.root}, or remove "
                "one of the columns."
            )
    return max(by_date, by_count, key=len)


def _day(scan: Scan, column: str, tables: Callable[..., Rows]) -> float | None:
    """From the first table that has it: the scan's own, its subject's, or the dataset's."""
    root, entities = scan.dataset.root, _entities(scan)
    subject, session = f"sub-{entities['sub']}", entities.get("ses", "")
    home = scan.t1w.parent.parent
    scans_table = home / f"{subject}{f'_ses-{session}' if session else ''}_scans.tsv"
    places = (
        (scans_table, {"filename": scan.t1w.name}),
        (root / subject / f"{subject}_scans.tsv", {"filename": scan.t1w.name}),
        (root / subject / f"{subject}_sessions.tsv", {"session_id": session}),
        (root / "sessions.tsv", {"participant_id": subject, "session_id": session}),
        *([] if session else [(root / "participants.tsv", {"participant_id": subject})]),
    )
    for table, keys in places:
        rows = [row for row in tables(table, *keys) if column in row]
        if cells := {row[column] for row in _rows_of(rows, keys)}:
            return _only_day(cells, rows, column, table, scan)
    return None


def _rows_of(rows: Rows, keys: Mapping[str, str]) -> Rows:
    """Those with these labels; or else, with these less their case and padding."""
    for key, label in keys.items():
        names = [re.split(r"[/\\]", row.get(key, ""))[-1] for row in rows]
        for plain in (_without_affixes, lambda name: loose_label(_without_affixes(name))):
            found = [r for r, name in zip(rows, names, strict=True) if plain(name) == plain(label)]
            if found:
                break
        rows = found
    return rows


def _without_affixes(label: str) -> str:
    return re.sub(r"^(sub|ses)-|\.gz$", "", label)


def _only_day(cells: set[str], rows: Rows, column: str, table: Path, scan: Scan) -> float:
    if column == "days":
        days = {read_days(cell, table) for cell in cells}
    else:
        dates = read_dates(dict.fromkeys(row[column] for row in rows), table)
        days = {dates[cell].toordinal() for cell in cells}
    if len(days) > 1:
        raise InputError(f"{table} gives {scan.name} two times: {sorted(cells)}. Keep one row.")
    return days.pop()


def _rows_if_any(table: Path, *required: str) -> Rows:
    return read_rows(table, *required) if os.path.lexists(table) else []
