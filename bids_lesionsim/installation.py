"""Checks that installed programs can start, without starting them.

FSL's and FreeSurfer's scripts call other programs. One that cannot start shows minutes into each
scan, or not at all, and would count as the method's failure.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bids_lesionsim.errors import MissingInputError, ToolFailedError
from bids_lesionsim.external import capture, require

_ELF_MAGIC = b"\x7fELF"
_ABSENT_LIBRARY = re.compile(r"(\S+) => not found")
_OLD_LIBRARY = re.compile(r"(\S+): version `(\S+)' not found")


def require_runnable(programs: Iterable[str | Path], how_to_get: str) -> None:
    """Raise MissingInputError unless each is there, with its interpreter or shared libraries."""
    for program in programs:
        path = require(str(program), how_to_get)
        # A program may be executable and yet unreadable.
        with suppress(PermissionError), path.open("rb") as file:
            first_line = file.readline(256)
            if first_line.startswith(b"#!"):
                _require_interpreter(path, first_line[2:].decode(errors="replace").split())
            elif first_line.startswith(_ELF_MAGIC):
                _require_libraries(path)


def require_system_program(program: str, package: str, needed_by: str) -> None:
    require(program, f"{needed_by} needs it: install your system's `{package}` package.")


def _require_interpreter(script: Path, words: list[str]) -> None:
    if words and Path(words[0]).name == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    if words:
        require(words[0], f"{script} is written for it: install `{Path(words[0]).name}`.")


def _require_libraries(program: Path) -> None:
    try:
        listing = capture(["ldd", str(program)])
    except ToolFailedError:
        return  # It is statically linked.
    if absent := list(dict.fromkeys(_ABSENT_LIBRARY.findall(listing))):
        packages = " ".join(name.lower().replace(".so.", "") for name in absent)
        raise MissingInputError(
            f"{program} cannot find {', '.join(absent)}. Install what is missing (on Debian or "
            f"Ubuntu, try `apt install {packages}`), or add its folder to LD_LIBRARY_PATH."
        )
    if old := _OLD_LIBRARY.search(listing):
        raise MissingInputError(
            f"{program} needs {old[2]}, which {old[1]} is too old to have. "
            "Install the build that was made for this system."
        )
