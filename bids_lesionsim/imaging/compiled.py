"""The one way to compile a hot loop."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])


class _CheckedFiles(IndexDataCacheFile):
    """Ends each file with a checksum: damaged machine code would load, and then crash."""

    def _dump(self, content: object) -> bytes:
        data = super()._dump(content)
        return data + zlib.crc32(data).to_bytes(4)

    def _load_data(self, name: str) -> object:
        data = Path(self._data_path(name)).read_bytes()
        if zlib.crc32(data[:-4]).to_bytes(4) != data[-4:]:
            raise ValueError(f"{name} is damaged")
        return super()._load_data(name)


class _HealingCache(FunctionCache):
    """numba's own, but a damaged file is compiled again, where numba would raise for ever."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, signature: object, context: object) -> object:
        try:
            return super().load_overload(signature, context)
        except Exception:
            self.flush()
            return None


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, fastmath=True, error_model="numpy", **options)(function)
    dispatcher._cache = _HealingCache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels drop the GIL, so threads run them at once.

    They assume finite input: NaNs are removed when a scan is read.
    """
    return _compiled(function)


def inlined_kernel(function: Function) -> Function:
    """A kernel that becomes part of its callers.

    A large one that is called instead may round otherwise once it is loaded from the cache.
    """
    return _compiled(function, inline="always")
