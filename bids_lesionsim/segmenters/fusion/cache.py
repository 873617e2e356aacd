"""Keeps what is worked out from the atlases, for as long as the algorithm stays the same."""

import io
import json
import os
from collections.abc import Callable, Sequence
from functools import cache as memoise
from functools import lru_cache
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32

from bids_lesionsim import store
from bids_lesionsim.anatomy import brain
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.registration.builtin import BuiltinRegistration

Arrays = dict[str, Array]

ALGORITHM = 5

# Names a cache that is read first and never written, as the container's is.
PREPARED_VARIABLE = "LESIONSIM_PREPARED_DIR"
_INDEX = "arrays.json"
# Each mapped file stays open.
_MOST_MAPPED = 256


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
    entry = Path("fusion", store.fingerprint([versions(), *key]))
    folder = Path(os.environ.get(PREPARED_VARIABLE) or cache) / entry
    if not (names := _intact_arrays(folder)):
        folder, names = cache / entry, _intact_arrays(cache / entry)
    if not names:
        with store.locked(folder / "lock"):
            names = _intact_arrays(folder) or _save(build(), folder)
    paths = {name: folder / f"{name}.npy" for name in names}
    return {name: _mapped(path, store.change_stamp(path)) for name, path in paths.items()}


@lru_cache(maxsize=_MOST_MAPPED)
def _mapped(path: Path, _stamp: object) -> Array:
    # Copy-on-write, as numba would compile every kernel again for read-only arrays.
    return np.asarray(np.load(path, mmap_mode="c"))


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
