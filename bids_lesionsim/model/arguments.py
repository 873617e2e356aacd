"""Arguments as people write them in Python."""

from collections.abc import Iterable
from typing import Any


def one_or_more(given: Any) -> tuple[Any, ...]:
    """A lone value is a list of one, and None an empty list.

    Text is a lone value too: taken apart, `"12"` would choose subjects 1 and 2.
    """
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
