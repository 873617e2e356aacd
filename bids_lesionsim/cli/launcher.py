"""How a cluster job starts the BIDS App: from this installation, or in a container."""

import argparse
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from bids_lesionsim.errors import MissingInputError, UsageError
from bids_lesionsim.inputs.selection import DonorFolder


def launcher(image: Path | None, study_args: argparse.Namespace) -> list[str]:
    """The words that start the BIDS App, with every path that it is given in reach."""
    if image is None:
        return [sys.executable, "-P", "-m", "bids_lesionsim.cli"]
    if not image.exists():
        raise MissingInputError(f"There is no container {image}.")
    program = shutil.which("apptainer") or shutil.which("singularity")
    if program is None:
        raise MissingInputError("--container needs `apptainer` or `singularity` on PATH.")
    for folder in filter(None, (study_args.output_dir, study_args.work_dir)):
        folder.mkdir(parents=True, exist_ok=True)
    binds: list[str] = []
    for path in sorted({path.absolute() for path in _paths(list(vars(study_args).values()))}):
        if set(str(path)) & set(',:"'):
            raise UsageError(f'Apptainer cannot mount {path}. Rename it, without any of ,:"')
        binds += "--bind", str(path)
    return [program, "run", "--cleanenv", *binds, str(image.absolute())]


def _paths(value: object) -> Iterator[Path]:
    """The files and folders in parsed arguments. Of a pattern, that is the folder it starts in."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item)
    elif isinstance(value, DonorFolder):
        yield from _paths(value.root)
    elif isinstance(value, Path):
        path = next(path for path in (value, *value.parents) if "*" not in str(path))
        if path.exists():
            yield path
