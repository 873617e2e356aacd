"""The one way to run an outside program: in a safe folder, logged, limited, and never orphaned."""

import getpass
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from bids_lesionsim import store
from bids_lesionsim.errors import (
    LesionSimError,
    MissingInputError,
    ToolFailedError,
    ToolInterruptedError,
    ToolTimeoutError,
)

Argv = Sequence[str | Path | int]

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
# recon-all takes "-help" or "-version" anywhere in its arguments for the option.
_SAFE_PATH = re.compile(r"(?!.*-(?:help|version))[A-Za-z0-9_./-]+")
# What a script prints when the machine, not the image, stopped one of its steps.
_NO_DISK = re.compile("No space left on device|Disk quota exceeded")
_NO_MEMORY = re.compile(
    r"(?:^|\d +)Killed\b|Cannot allocate memory|std::bad_alloc|^MemoryError", re.MULTILINE
)
_FULL_DISK_BYTES = 1_000_000
_LOG_TAIL_BYTES = 4_000
_VERSION_LIMIT_S = 120

# Leads a program's process group, and ends the group when its input closes: the kernel sees to
# that even if we are killed outright. TERM comes first, so that a container client can pass it on.
_GUARD = "trap '' HUP INT TERM; echo; read _; kill -s TERM 0; sleep 2; kill -s KILL 0"
_lifelines: set[IO[bytes]] = set()


class Allowance(Protocol):
    """The part of a `Workspace` that outside programs are held to."""

    @property
    def scratch(self) -> Path: ...
    @property
    def log(self) -> Path: ...
    @property
    def threads(self) -> int: ...
    @property
    def time_limit_s(self) -> float | None: ...


@dataclass(frozen=True)
class Job:
    """Programs that work towards one result, in one folder and under one time limit."""

    folder: Path
    allowance: Allowance
    started: float
    log_start: int

    def run(self, argv: Argv, env: Mapping[str, str] | None = None) -> None:
        """Run a program in the folder, adding `env` to its environment. No shell reads `argv`."""
        words = [str(word) for word in argv]
        name, limit_s = Path(words[0]).name, self.allowance.time_limit_s
        threads = dict.fromkeys(_THREAD_VARIABLES, str(self.allowance.threads))
        with self.allowance.log.open("ab", buffering=0) as log:
            log.write(os.fsencode(f"$ {shlex.join(words)}\n"))
            left_s = None if limit_s is None else self.started + limit_s - time.monotonic()
            try:
                code = _supervise(words, self.folder, {**threads, **(env or {})}, log, left_s)
            except subprocess.TimeoutExpired:
                raise ToolTimeoutError(
                    f"{name} ran past the time limit of {limit_s:g} s. See {self.allowance.log}."
                ) from None
        # A shell reports its child's death by signal n as 128 + n.
        if code < 0 or 128 < code < 160:
            raise ToolInterruptedError(f"{name} was stopped by signal {abs(code) % 128}.")
        if code:
            raise self.failure(f"{name} exited with code {code}")

    def output(self, name: str | Path) -> Path:
        """The path of a file that the programs must have made by now."""
        path = self.folder / name
        if not path.is_file():
            raise self.failure(f"The program ended without writing {name}")
        return path

    def failure(self, cause: str) -> LesionSimError:
        """The error to raise for a bad result: the tool's own, unless the machine is to blame."""
        log = self.allowance.log
        with log.open("rb") as file:
            file.seek(max(self.log_start, log.stat().st_size - _LOG_TAIL_BYTES))
            tail = file.read().decode(errors="replace")
        if _NO_MEMORY.search(tail):
            return ToolInterruptedError(f"{cause}, for lack of memory. See {log}.")
        if _NO_DISK.search(tail) or shutil.disk_usage(self.folder).free < _FULL_DISK_BYTES:
            return ToolInterruptedError(f"{cause}, for lack of disk space. See {log}.")
        return ToolFailedError(f"{cause}. See {log}.")


@contextmanager
def open_job(allowance: Allowance) -> Iterator[Job]:
    """A job in a new folder, whose path is safe even for scripts that do not quote it."""
    allowance.log.parent.mkdir(parents=True, exist_ok=True)
    allowance.log.touch()
    # Scripts resolve links, so an unsafe scratch path cannot be hidden behind one.
    places = (allowance.scratch.resolve(), Path(tempfile.gettempdir()).resolve())
    parent = next((place for place in places if _SAFE_PATH.fullmatch(str(place))), Path("/tmp"))
    with store.scratch_folder(parent) as folder:
        yield Job(folder, allowance, time.monotonic(), allowance.log.stat().st_size)


def stop_all() -> None:
    """End every running program and all that it started; their jobs raise ToolInterruptedError."""
    for lifeline in _lifelines.copy():
        lifeline.close()


def require(program: str, how_to_get: str) -> Path:
    """Where a program is, given its path or its name on PATH."""
    found = shutil.which(program)
    if found is None:
        cause = "is absent, or needs `chmod +x`" if os.sep in program else "is not on PATH"
        raise MissingInputError(f"`{program}` {cause}. {how_to_get}")
    return Path(found).absolute()


def ask_version(argv: Sequence[str], how_to_get: str) -> str:
    """The last line that a version command prints."""
    require(argv[0], how_to_get)
    with tempfile.TemporaryFile() as output:
        try:
            code = _supervise(argv, None, {}, output, _VERSION_LIMIT_S)
        except subprocess.TimeoutExpired:
            code = None
        output.seek(0)
        answer = output.read().decode(errors="replace").strip().rpartition("\n")[2]
    if code != 0 or not answer:
        raise MissingInputError(f"`{shlex.join(argv)}` gave no version ({answer!r}). {how_to_get}")
    return answer


def capture(argv: Sequence[str], stdin: str = "", *, without: str = "") -> str:
    """What a brief command prints. Variables whose names begin with `without` are kept from it."""
    env = {k: v for k, v in os.environ.items() if not (without and k.startswith(without))}
    result = subprocess.run(argv, input=stdin, capture_output=True, text=True, env=env)
    if result.returncode:
        raise ToolFailedError(result.stderr.strip())
    return result.stdout


def _supervise(
    argv: Sequence[str],
    folder: Path | None,
    env: Mapping[str, str],
    output: IO[bytes],
    limit_s: float | None,
) -> int:
    """A program's exit code. Nothing that it started outlives this call."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD], stdin=pipe, stdout=pipe, process_group=0
    ) as guard:
        assert guard.stdin and guard.stdout
        try:
            guard.stdout.readline()
            with _start(argv, folder, env, output, guard.pid) as program:
                _lifelines.add(guard.stdin)
                try:
                    code = program.wait(limit_s)
                    return -signal.SIGTERM if guard.stdin.closed else code
                finally:
                    _lifelines.discard(guard.stdin)
                    if program.returncode is None:
                        guard.stdin.close()
        finally:
            # macOS refuses to signal a group whose members have all ended.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(guard.pid, signal.SIGKILL)


def _start(
    argv: Sequence[str], folder: Path | None, env: Mapping[str, str], output: IO[bytes], group: int
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            argv,
            # Looked up from our own folder, in case PATH has relative entries.
            executable=require(argv[0], "Install it, or add its folder to PATH."),
            cwd=folder,
            env={**os.environ, "USER": os.environ.get("USER") or _user_name(), **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=group,
        )
    except OSError as error:
        raise MissingInputError(
            f"`{argv[0]}` cannot be started: {error.strerror}. A script needs a valid #! line."
        ) from error


def _user_name() -> str:
    """`docker run --user` gives a user no name, and FSL's fsl_sub dies without one."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())
