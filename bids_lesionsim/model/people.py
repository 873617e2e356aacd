"""Tells when two scans are of one person, and keeps their own out of a person's atlases."""

import re
from collections.abc import Sequence

from bids_lesionsim import store
from bids_lesionsim.errors import InputError
from bids_lesionsim.model.scans import Atlas, Scan


def loose_label(label: str) -> str:
    """A label less what typing and spreadsheets change: prefix, letter case and zero padding."""
    return re.sub(r"^(sub|ses)-|(?<!\d)0+(?=\d)", "", label.strip().lower())


def atlases_of_others(scan: Scan, atlases: Sequence[Atlas]) -> list[Atlas]:
    """Without the scan's own person, who may also be there under another name."""
    digest = store.file_fingerprint(scan.t1w)
    own = [scan, *(atlas for atlas in atlases if store.file_fingerprint(atlas.t1w) == digest)]
    kept = [atlas for atlas in atlases if not any(_may_be_one_person(atlas, s) for s in own)]
    if atlases and not kept:
        raise InputError(f"Every atlas is a scan of the person in {scan.t1w}. Add other people's.")
    return kept


def _may_be_one_person(first: Scan, second: Scan) -> bool:
    """Subject labels count as well, unless both scans' persons are stated."""
    both_stated = first.subjects_of_person and second.subjects_of_person
    ours, theirs = (
        {loose_label(name) for name in (s.person, *(() if both_stated else s.subjects_of_person))}
        for s in (first, second)
    )
    return not ours.isdisjoint(theirs)
