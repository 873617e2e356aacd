"""The benchmark's own copy of its inputs, checked against the published files.

Whatever else a user has put in the fetched datasets, or has edited there, cannot reach a score.
"""

from collections.abc import Collection as Names
from dataclasses import replace
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.benchmark.fixed_study import DONORS, HOSTS, RESCANNED
from bids_lesionsim.errors import InputError, MissingInputError, Problems
from bids_lesionsim.open_data import catalog
from bids_lesionsim.open_data.catalog import Collection, Download
from bids_lesionsim.open_data.fetch import describe_collection, is_published


def collections() -> list[Collection]:
    healthy = _only(catalog.healthy(), {*HOSTS, *RESCANNED})
    return [catalog.atlases(), healthy, _only(catalog.ms(), DONORS)]


def _only(collection: Collection, labels: Names[str]) -> Collection:
    subjects = {f"sub-{label}" for label in labels}
    return replace(
        collection,
        participants=tuple(p for p in collection.participants if p["participant_id"] in subjects),
        downloads=tuple(
            file
            for file in collection.downloads
            if subjects & set(Path(file.target).parts) and "_FLAIR" not in file.target
        ),
    )


def check_inputs(data: Path) -> None:
    files = {data / c.folder / file.target: file for c in collections() for file in c.downloads}
    problems = Problems()
    if absent := [path for path in files if not path.is_file()]:
        problems.add(
            MissingInputError(
                f"{data} lacks {len(absent)} of the benchmark's {len(files)} files, such as "
                f"{absent[0].relative_to(data)}. Run `lesionsim fetch {data}`."
            )
        )
    for path, file in files.items():
        if path not in absent and not is_published(file, path.read_bytes()):
            problems.add(
                InputError(
                    f"{path} is not the published file, so its score would compare with no other. "
                    f"Move it away, and run `lesionsim fetch {data}`."
                )
            )
    problems.raise_if_any()


def copy_inputs(data: Path, sourcedata: Path) -> None:
    for collection in collections():
        describe_collection(sourcedata / collection.folder, collection)
        for file in collection.downloads:
            _copy(file, *(root / collection.folder / file.target for root in (data, sourcedata)))


def _copy(file: Download, source: Path, target: Path) -> None:
    if not (target.exists() and is_published(file, target.read_bytes())):
        store.write_bytes(target, source.read_bytes())
