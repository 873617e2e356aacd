"""Files that survive a kill and a neighbouring job: atomic writes, locks, fingerprints."""

import fcntl
import glob
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from bids_lesionsim.errors import InputError, MissingInputError

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden name with the same extension; it becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Remove what a killed writer of this file, or into this folder, left. Hold its lock."""
    folder, name = (path, "*") if path.is_dir() else (path.parent, glob.escape(path.name))
    for partial in folder.glob(f"{PARTIAL_PREFIX}????????-{name}"):
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Repair or remove it.") from error


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold `path` against other threads and jobs; yields False if busy and `wait` is off.

    The kernel owns the lock, so it dies with its holder and is never stale.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            held = False
        else:
            held = True
        yield held


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new, empty folder under `parent` that is removed afterwards."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def fingerprint(content: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return bytes_fingerprint(json.dumps(content, sort_keys=True).encode())


def bytes_fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def derive_seed(seed: int, *names: str) -> int:
    """A seed of its own for one piece of work, whatever else the run holds."""
    return int(fingerprint([seed, *names])[:8], 16)


def file_fingerprint(path: Path) -> str:
    """A short digest of a file's bytes: copying or touching the file does not change it."""
    return _digest(path.resolve(), change_stamp(path))


def change_stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file's content does, and costs no reading."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _digest(path: Path, _stamp: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def require_file(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise MissingInputError(
            f"{path} is a link whose content is absent. Fetch it with `datalad get`."
        )
    if not path.is_file():
        raise MissingInputError(f"{path} is not a file. Check the path.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} may not be read. Change its permissions.")
