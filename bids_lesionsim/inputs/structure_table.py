"""The structures that a study measures: the paper's, those and the ventricles, or a user's too."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from bids_lesionsim.anatomy.structures import (
    ALL_STRUCTURES,
    PAPER_STRUCTURES,
    Side,
    Structure,
    sums_of,
)
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.volume import LARGEST_LABEL
from bids_lesionsim.tsv import read_rows

NAMED_SETS = {"paper": PAPER_STRUCTURES, "all": ALL_STRUCTURES}

_SIDES: Mapping[str, Side] = {
    "left": "left",
    "l": "left",
    "right": "right",
    "r": "right",
    "lh": "left",
    "rh": "right",
}
_SIDE_WORD = re.compile(r"(?<![^\W_])(left|right|lh|rh)(?![^\W_])", re.IGNORECASE)


def chosen_structures(choice: Path | str) -> tuple[Structure, ...]:
    """A named set, or the paper's 15 followed by those of a table."""
    if choice in NAMED_SETS:
        return NAMED_SETS[str(choice)]
    try:
        structures = (*PAPER_STRUCTURES, *_own_structures(Path(choice)))
        _check_names(structures)
    except ValueError as error:
        raise InputError(f"{choice}: {error}.") from error
    return structures


def _own_structures(path: Path) -> Iterator[Structure]:
    """Rows that share a name add up, so that a dseg.tsv will do."""
    own: dict[str, Structure] = {}
    for row in read_rows(path, "name"):
        name, values = row.get("name"), row.get("labels") or row.get("index")
        if not (name and values):
            raise ValueError(f"every row needs a `name` and its `labels`, and one has only {row}")
        if values == "0":
            continue  # a dseg.tsv's background
        new = _structure(name, _values(name, values), row)
        merged = {*own.get(name, new).values, *new.values}
        own[name] = replace(new, values=tuple(sorted(merged)))
    if not own:
        raise ValueError("it lists no structure. Add rows with a `name` and its `labels`")
    ours = {structure.name: structure for structure in ALL_STRUCTURES}
    for name, structure in own.items():
        if name in ours and ours[name].values != structure.values:
            raise ValueError(f"{name} is label {ours[name].value}. Give yours another name")
        partner = own.get(structure.partner or "") or _twin(structure, own.values())
        if partner and partner.side in (None, structure.side):
            raise ValueError(f"{name} and its partner {partner.name} need opposite sides")
        structure = replace(structure, partner=partner.name if partner else None)
        if ours.get(name) not in PAPER_STRUCTURES:
            yield ours.get(name, structure)


def _structure(name: str, values: tuple[int, ...], row: Mapping[str, str]) -> Structure:
    """Without those columns, a word such as `left` or `lh` in the name gives the side."""
    named_side = _SIDES[word[0].lower()] if (word := _SIDE_WORD.search(name)) else None
    if "side" in row and row["side"].lower() not in _SIDES:
        raise ValueError(f"the side of {name} is `{row['side']}`. Make it left, right or n/a")
    side = _SIDES[row["side"].lower()] if "side" in row else named_side
    partner = row.get("partner")
    if partner and not side:
        raise ValueError(f"{name} has a partner. Give it a side too")
    return Structure(name, values, row.get("abbreviation", name), side, partner)


def _twin(structure: Structure, others: Iterable[Structure]) -> Structure | None:
    """The one that has the same name but for its side."""
    part = _SIDE_WORD.sub("", structure.name)
    alike = (other for other in others if _SIDE_WORD.sub("", other.name) == part)
    return next((other for other in alike if other.side != structure.side), None)


def _values(name: str, text: str) -> tuple[int, ...]:
    values: list[int] = []
    for item in re.split(r"[,;\s]+", re.sub(r"\s*[-–]\s*", "-", text).strip(",; ")):
        ends = re.fullmatch(r"([1-9]\d{0,4})(?:\.0)?(?:-(\d{1,5}))?", item)
        if not (ends and 0 < int(ends[1]) <= int(ends[2] or ends[1]) <= LARGEST_LABEL):
            raise ValueError(
                f"the labels of {name} are `{text}`. Give whole numbers from 1 to {LARGEST_LABEL}, "
                "or ranges, as in `3 1000-1035`. Use spaces, since spreadsheets move commas"
            )
        values += range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    return tuple(values)


def _check_names(structures: tuple[Structure, ...]) -> None:
    taken = {"all", *(total.name for total in sums_of(structures))}
    if clash := taken & {structure.name for structure in structures}:
        raise ValueError(f"`{min(clash)}` is the name of a sum in the tables. Choose another")
