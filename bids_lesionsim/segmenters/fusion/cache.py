"""Keeps what is worked out from the atlases, for as long as the algorithm stays the same."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bids_lesionsim import store
from bids_lesionsim.anatomy import brain
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.registration.builtin import BuiltinRegistration

Arrays = dict[str, Array]

ALGORITHM = 2


def versions() -> dict[str, str]:
    return {
        "fusion": str(ALGORITHM),
        "brain mask": str(brain.ALGORITHM),
        **BuiltinRegistration().versions(),
    }


def cached(cache: Path, key: Sequence[object], build: Callable[[], Arrays]) -> Arrays:
    """The arrays are mapped into memory, so that threads and jobs share one copy."""
    folder = cache / "fusion" / store.fingerprint([versions(), *key])
    index = folder / "arrays.json"
    if not index.exists():
        with store.locked(folder / "lock"):
            if not index.exists():
                arrays = build()
                for name, array in arrays.items():
                    np.save(content := io.BytesIO(), array)
                    store.write_bytes(folder / f"{name}.npy", content.getvalue())
                store.write_json(index, list(arrays))
    # Copy-on-write, as numba would compile every kernel again for read-only arrays.
    return {
        name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c"))
        for name in store.read_json(index)
    }
