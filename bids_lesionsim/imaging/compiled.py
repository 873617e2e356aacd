"""The one way to compile a hot loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _HealingCache(FunctionCache):
    """numba's own, but a damaged file is compiled again, where numba would raise for ever."""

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
