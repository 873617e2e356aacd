"""The one way to compile a hot loop."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_compiler = partial(numba.njit, cache=True, nogil=True, fastmath=True, error_model="numpy")


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels drop the GIL, so threads run them at once.

    They assume finite input: NaNs are removed when a scan is read.
    """
    return cast(Function, _compiler()(function))


def inlined_kernel(function: Function) -> Function:
    """A kernel that becomes part of its callers.

    A large one that is called instead may round otherwise once it is loaded from the cache.
    """
    return cast(Function, _compiler(inline="always")(function))
