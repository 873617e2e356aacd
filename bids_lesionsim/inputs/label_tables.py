"""Finds what the values of a label file mean."""

import os
from collections.abc import Mapping
from functools import cache
from itertools import combinations
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.anatomy.schemes import SCHEME_NAMES, SCHEMES, scheme_from_names, scheme_named_in
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES
from bids_lesionsim.errors import InputError, MissingInputError, UsageError
from bids_lesionsim.inputs.filenames import BidsFile
from bids_lesionsim.inputs.selection import NO_LABELS
from bids_lesionsim.model.scans import LabelFile
from bids_lesionsim.tsv import read_rows

MAX_LABEL = 1_000_000


def describe_labels(file: BidsFile, root: Path, fallback: str | None) -> LabelFile:
    """By its table; or else the scheme that the user names, or that its path in `root` does."""
    if table := _find_table(file, root):
        return LabelFile(file.path, _scheme_by_content(table, _digest(table)))
    if fallback and fallback != NO_LABELS:
        if fallback.lower() not in SCHEME_NAMES:
            raise UsageError(f"{fallback} is no label scheme. Choose from: {', '.join(SCHEMES)}.")
        return LabelFile(file.path, SCHEMES[SCHEME_NAMES[fallback.lower()]])
    above_subject = str(file.path.relative_to(root)).split("sub-")[0]
    hints = (file.entities.get(key, "") for key in ("seg", "atlas", "desc"))
    if scheme := scheme_named_in(" ".join(hints)) or scheme_named_in(above_subject):
        return LabelFile(file.path, scheme)
    raise MissingInputError(
        f"The label files in {root / above_subject} have no dseg.tsv. Add one there, with the "
        f"columns index and name, or pass --label-scheme with one of: {', '.join(SCHEMES)}."
    )


def read_scheme(table: Path) -> Mapping[int, int]:
    """The scheme that the names in a dseg.tsv give."""
    names: dict[int, str] = {}
    for row in read_rows(table, "index", "name"):
        index = row.get("index", "").removesuffix(".0")
        name = f"{row.get('hemi', '')} {row.get('hemisphere', '')} {row.get('name', '')}".strip()
        if not index.isdecimal() or len(index) > 20 or int(index) > MAX_LABEL:
            raise InputError(
                f"{table}: the index of `{name}` is `{index}`. "
                f"Make it a whole number from 0 to {MAX_LABEL}."
            )
        if names.setdefault(int(index), name) != name:
            raise InputError(f"{table} gives the index {index} two names. Keep one.")
    scheme = scheme_from_names(row for row in names.items() if row[0] != 0)
    if not any(structure.value in scheme.values() for structure in ALL_STRUCTURES):
        raise InputError(
            f"{table} does not name {ALL_STRUCTURES[0].name} or any other of our structures. Use "
            f"FreeSurfer's names in it, or leave out the labels with --label-scheme {NO_LABELS}."
        )
    return scheme


def _digest(table: Path) -> str:
    store.require_file(table)
    return store.file_fingerprint(table)


@cache
def _scheme_by_content(table: Path, _digest: str) -> Mapping[int, int]:
    """One table serves thousands of scans."""
    return read_scheme(table)


def _find_table(file: BidsFile, root: Path) -> Path | None:
    """BIDS inheritance: the nearest table, all of whose entities the file has."""
    entities = file.path.name.split("_")[:-1]
    names = [
        "_".join([*kept, "dseg.tsv"])
        for count in range(len(entities), -1, -1)
        for kept in combinations(entities, count)
    ]
    folders = (folder for folder in file.path.parents if folder.is_relative_to(root))
    return next(filter(os.path.lexists, (f / name for f in folders for name in names)), None)
