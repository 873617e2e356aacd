"""Keeps what is worked out from the atlases, for as long as the algorithm stays the same."""

import io
import json
from collections.abc import Callable, Sequence
from functools import cache as memoise
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32

from bids_lesionsim import store
from bids_lesionsim.anatomy import brain
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.registration.builtin import BuiltinRegistration

Arrays = dict[str, Array]

ALGORITHM = 3

_INDEX = "arrays.json"


def versions() -> dict[str, str]:
    return {
        "fusion": str(ALGORITHM),
        "brain mask": str(brain.ALGORITHM),
        **BuiltinRegistration().versions(),
    }


def cached(cache: Path, key: Sequence[object], build: Callable[[], Arrays]) -> Arrays:
    """The arrays are mapped into memory, so that threads and jobs share one copy.

    They are built again if a file is missing, or is not as it was written.
    """
    folder = cache / "fusion" / store.fingerprint([versions(), *key])
    if not (names := _intact_arrays(folder)):
        with store.locked(folder / "lock"):
            names = _intact_arrays(folder) or _save(build(), folder)
    # Copy-on-write, as numba would compile every kernel again for read-only arrays.
    return {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c")) for name in names}


def _save(arrays: Arrays, folder: Path) -> list[str]:
    checksums = {}
    for name, array in arrays.items():
        np.save(content := io.BytesIO(), array)
        store.write_bytes(folder / f"{name}.npy", content.getvalue())
        checksums[name] = crc32(content.getbuffer())
    store.write_json(folder / _INDEX, checksums)
    return list(arrays)


def _intact_arrays(folder: Path) -> list[str]:
    """Their names, or none unless all are intact."""
    try:
        listed = json.loads((folder / _INDEX).read_bytes())
        paths = {name: folder / f"{name}.npy" for name in listed}
        found = {name: _checksum(path, store.change_stamp(path)) for name, path in paths.items()}
    except (FileNotFoundError, ValueError, TypeError):
        return []
    return list(found) if found == listed else []


@memoise
def _checksum(path: Path, _stamp: object) -> int:
    return crc32(np.memmap(path, mode="r"))
