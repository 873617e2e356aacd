"""What the benchmarks of a segmenter share: their scans, a workspace and the score."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from bids_lesionsim.analysis.metrics import score
from bids_lesionsim.errors import LesionSimError
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Labels, Mask
from bids_lesionsim.inputs.reading import read_atlases
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.workflow.resources import Resources, available_cores
from bids_lesionsim.workflow.workspace import Workspace

_DATA_FOLDERS = Path("data"), Path("../shared/data")


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        default=next(filter(Path.is_dir, _DATA_FOLDERS), _DATA_FOLDERS[0]),
        help="a folder that `lesionsim fetch` has filled (default: %(default)s)",
    )
    parser.add_argument("--nprocs", type=int, default=available_cores())
    return parser


def available(what: str, *paths: Path) -> bool:
    """For the data that `fetch` does not give. Says what is skipped without it."""
    if absent := [path for path in paths if not path.exists()]:
        print(f"Skipped {what}, for lack of {absent[0]}. See docs/benchmarks.md.", flush=True)
    return not absent


def labelled_scans(root: Path) -> list[Atlas]:
    try:
        return read_atlases(root.resolve(), Selection(validate=False))
    except LesionSimError as error:
        raise SystemExit(f"{error}\nGive a folder that `lesionsim fetch` has filled.") from None


def by_subject(scans: Iterable[Atlas]) -> dict[str, list[Atlas]]:
    """Each subject's scans, by a label such as 1004."""
    subjects: dict[str, list[Atlas]] = {}
    for scan in scans:
        subjects.setdefault(scan.name.split("_")[0].removeprefix("sub-"), []).append(scan)
    return subjects


@contextmanager
def temporary_workspace(threads: int) -> Iterator[Workspace]:
    # One thread for linear algebra, as the commands have.
    with threadpool_limits(1), TemporaryDirectory() as name:
        folder = Path(name)
        yield Workspace(folder, Resources.of(folder).cache, folder / "log.txt", threads)


def mean_dice(labels: Labels, truth: Labels) -> float:
    """From 0 to 100, over the structures, on the truth's grid."""
    rows = score(resample(labels, truth.grid), None, truth, None)
    return float(np.mean([row["dice"] for row in rows]))


def mask_dice(first: Mask, second: Mask) -> float:
    """From 0 to 1."""
    return 2 * np.sum(first.data & second.data) / (first.data.sum() + second.data.sum())
