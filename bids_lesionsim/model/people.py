"""Keeps a person's own scans out of the atlases that segment them."""

from collections.abc import Sequence

from bids_lesionsim import store
from bids_lesionsim.errors import InputError
from bids_lesionsim.model.scans import Atlas, Scan


def atlases_of_others(scan: Scan, atlases: Sequence[Atlas]) -> list[Atlas]:
    """Without the scan's own person, who may also be there under another name."""
    own = store.file_fingerprint(scan.t1w)
    names = {scan.person, *(a.person for a in atlases if store.file_fingerprint(a.t1w) == own)}
    kept = [atlas for atlas in atlases if atlas.person not in names]
    if atlases and not kept:
        raise InputError(f"Every atlas is a scan of the person in {scan.t1w}. Add other people's.")
    return kept
