"""Errors that are meant for the user: each names the file, the cause and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class LesionSimError(Exception):
    """Printed as a message, with no traceback. Exit codes follow the BIDS execution spec."""

    exit_code = 1


class UsageError(LesionSimError):
    """The options contradict each other, or the output folder."""

    exit_code = 64


class InputError(LesionSimError):
    """An input is there but cannot be used."""

    exit_code = 65


class MissingInputError(InputError):
    """A folder, file, participant or program that the run needs is not there."""

    exit_code = 66


class OutputError(LesionSimError):
    """An output cannot be written."""

    exit_code = 73


class IncompleteRunError(LesionSimError):
    """Tasks are missing, or a method failed on every case. All that could be done was done."""


class ToolFailedError(LesionSimError):
    """A tool's own error. From a segmenter, it counts against the method."""


class ToolTimeoutError(ToolFailedError):
    """A tool ran past its time limit."""


class ToolInterruptedError(LesionSimError):
    """A signal or a full disk stopped a tool: no fault of its own, so the next run retries."""


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def machine_trouble(error: OSError | MemoryError) -> str:
    """The cause and the remedy, for an error that is no fault of an input or a method."""
    if is_out_of_memory(error):
        return "Out of memory. Give the job more, or lower --nprocs."
    return f"{error}. Check the path, its permissions and the disk."


class Problems:
    """Gathers errors, so that the user learns of all of them in one message."""

    def __init__(self) -> None:
        self._errors: list[LesionSimError] = []

    def add(self, error: LesionSimError) -> None:
        self._errors.append(error)

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Keep the error that the block raises, and go on after it."""
        try:
            yield
        except LesionSimError as error:
            self.add(error)

    def raise_if_any(self) -> None:
        """Raise everything gathered as one error, of the first one's type."""
        if self._errors:
            messages = dict.fromkeys(str(error) for error in self._errors)
            raise type(self._errors[0])("\n".join(messages))
