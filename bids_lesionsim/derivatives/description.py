"""What makes an output folder a BIDS derivative dataset: its top-level files and sidecars."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bids_lesionsim import store
from bids_lesionsim.anatomy.structures import Structure
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.derivatives.licences import NOT_STATED, source_entries
from bids_lesionsim.errors import OutputError
from bids_lesionsim.imaging.io import write_volume
from bids_lesionsim.imaging.volume import Volume
from bids_lesionsim.inputs.dataset import Folder
from bids_lesionsim.inputs.filenames import sidecar
from bids_lesionsim.model.scans import Dataset
from bids_lesionsim.tsv import read_rows, write_rows
from bids_lesionsim.version import __version__

_GENERATOR = "bids_lesionsim"
_README = """\
Made by bids_lesionsim. The `seg-` labels are the work of programs. In a study, the lesions are
grafted, group/report.html has the results, and sub-*.html the pictures to check them by.
The images derive from the source datasets, whose terms of use apply to them.
"""
_RESULTS = ("group", "donors", "hosts", "volumes.tsv", "scans.html", "change.*", "cohort.tsv")
_NOT_BIDS = (
    *_RESULTS,
    "score.tsv",
    "logs",
    "records",
    "work",
    "*.html",
    "*.png",
    "*_lesions.tsv",
    "*_volumes.tsv",
    "*_volumechange.*",
    "*_edited-*.tsv",
)
_OURS = (*_RESULTS, "dataset_description.json", "dseg.tsv", "README", ".bidsignore", "sub-*")


def check_unclaimed(out: OutputFolder, also: Sequence[str] = ()) -> None:
    """Refuse a folder in which another program's files bear the names of ours."""
    # Listed first, since another job writes its records before any of these.
    taken = [path for pattern in (*_OURS, *also) for path in out.root.glob(pattern)]
    if taken and not out.is_claimed:
        raise OutputError(
            f"{out.root} holds {taken[0].name}, which bids_lesionsim did not write. "
            "Give an empty or new output folder."
        )


def describe(
    root: Path,
    name: str,
    sources: Iterable[Dataset],
    structures: Sequence[Structure],
    *,
    works: bool,
    synthetic: bool = False,
) -> None:
    """Write the top-level files, keeping whatever a user has added to them.

    This release is credited only if it `works` on a result, since the report names those that did.
    """
    path = root / "dataset_description.json"
    description = {"Name": name, "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
    stored = store.read_json(path) if path.exists() else {}
    links = stored.get("DatasetLinks", {}) | {
        link_name(source): source.root.resolve().as_uri() for source in sources
    }
    generator = {"Name": _GENERATOR, "Version": __version__}
    generators = stored.get("GeneratedBy", [])
    if works or not generators:
        generators = [generator, *(entry for entry in generators if entry != generator)]
    store.write_json(
        path,
        {
            **description,
            **({"Keywords": ["synthetic"]} if synthetic else {}),
            **stored,
            "GeneratedBy": generators,
            "DatasetLinks": links,
            "SourceDatasets": source_entries(links, stored.get("SourceDatasets", ())),
        },
    )
    if not (root / "README").exists():
        store.write_text(root / "README", _README)
    _add_ignored(root / ".bidsignore")
    _add_label_names(root / "dseg.tsv", structures)


def releases_of(root: Path) -> list[str]:
    """The releases that have worked on an output folder."""
    generators = Folder(root).description.get("GeneratedBy", [])
    return [entry["Version"] for entry in generators if entry.get("Name") == _GENERATOR]


def source_licences(root: Path, names: Iterable[str]) -> dict[str, str]:
    """The licence of each of an output folder's source datasets that is named."""
    stored = Folder(root).description
    links = stored.get("DatasetLinks", {})
    entries = source_entries(links, stored.get("SourceDatasets", ()))
    return {
        name: "; ".join(
            dict.fromkeys(
                str(entry["License"])
                for link, entry in zip(links, entries, strict=True)
                if link.endswith(f"-{_name_digest(name)}") and "License" in entry
            )
        )
        or NOT_STATED
        for name in names
    }


def _add_ignored(path: Path) -> None:
    lines = path.read_text().splitlines() if path.exists() else []
    if added := [pattern for pattern in _NOT_BIDS if pattern not in lines]:
        store.write_text(path, "\n".join([*lines, *added, ""]))


def _add_label_names(path: Path, structures: Sequence[Structure]) -> None:
    rows = read_rows(path, "index") if path.exists() else []
    named = {row.get("index") for row in rows}
    added = {
        value: {"index": str(value), "name": s.name, "abbreviation": s.abbreviation}
        for s in reversed(structures)
        for value in reversed(s.values)
        if str(value) not in named
    }
    if added:
        rows += reversed(added.values())
        write_rows(path, rows, list(dict.fromkeys(column for row in rows for column in row)))


def write_described(path: Path, volume: Volume, description: Mapping[str, Any]) -> None:
    """Write a volume and its sidecar, which leaves out the fields that are None."""
    write_volume(path, volume)
    store.write_json(sidecar(path), {k: v for k, v in description.items() if v is not None})


def link_name(dataset: Dataset) -> str:
    """Unique, since unrelated datasets are often in folders of the same name."""
    plain = "".join(letter for letter in dataset.root.name if letter.isascii() and letter.isalnum())
    return f"{plain}-{_name_digest(dataset.name)}"


def _name_digest(name: str) -> str:
    return store.fingerprint(name)[:4]


def source_uri(dataset: Dataset, path: Path) -> str:
    return f"bids:{link_name(dataset)}:{path.relative_to(dataset.root).as_posix()}"


def own_uri(out: OutputFolder, path: Path) -> str:
    return f"bids::{path.relative_to(out.root).as_posix()}"


def is_synthetic(dataset: Dataset) -> bool:
    return "synthetic" in (Folder(dataset.root).description.get("Keywords") or ())
