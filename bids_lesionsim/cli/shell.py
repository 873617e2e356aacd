"""What both commands share: how arguments are spelled, and how errors and signals end a run."""

import argparse
import signal
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NoReturn

from bids_lesionsim.errors import (
    LesionSimError,
    OutputError,
    UsageError,
    is_out_of_memory,
    machine_trouble,
)
from bids_lesionsim.version import __version__


class Parser(argparse.ArgumentParser):
    """Options take `_` as well as `-`, and are never abbreviated: new ones would break that."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def add_version(self) -> None:
        version = f"%(prog)s {__version__}"
        self.add_argument("-v", "--version", action="version", version=version)

    def parse(self, argv: Sequence[str] | None) -> argparse.Namespace:
        return self.parse_args([_dashed(word) for word in (sys.argv[1:] if argv is None else argv)])

    def error(self, message: str) -> NoReturn:
        self.exit(UsageError.exit_code, f"{self.prog}: error: {message}\nSee {self.prog} --help.\n")


def _dashed(word: str) -> str:
    option, equals, value = word.partition("=")
    return option.replace("_", "-") + equals + value if word.startswith("--") else word


def positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def exit_code(command: Callable[[], int]) -> int:
    """Run a command. Errors become messages, and SIGTERM unwinds it as Ctrl-C does."""

    def terminate(number: int, _: FrameType | None) -> NoReturn:
        raise KeyboardInterrupt(number)

    usual = signal.signal(signal.SIGTERM, terminate)
    try:
        return command()
    except LesionSimError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    except (OSError, MemoryError) as error:
        print(f"error: {machine_trouble(error)}", file=sys.stderr)
        return (LesionSimError if is_out_of_memory(error) else OutputError).exit_code
    except KeyboardInterrupt as interruption:
        print("Stopped. Finished work is kept: run the command again to go on.", file=sys.stderr)
        return 128 + (interruption.args or (signal.SIGINT,))[0]
    finally:
        signal.signal(signal.SIGTERM, usual)
