"""A BIDS dataset on disk: its subjects, and the anatomical images of one subject at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bids_lesionsim import store
from bids_lesionsim.errors import InputError, MissingInputError
from bids_lesionsim.inputs.filenames import BidsFile
from bids_lesionsim.inputs.selection import loose_label
from bids_lesionsim.model.scans import Dataset
from bids_lesionsim.store import require_file
from bids_lesionsim.tsv import read_rows
from bids_lesionsim.workflow.folder import RunFolder

DESCRIPTION = "dataset_description.json"
EXTENSIONS = (".nii", ".nii.gz")


@dataclass(frozen=True)
class Folder:
    """A dataset, or one of the datasets in its `derivatives`."""

    root: Path

    @cached_property
    def description(self) -> dict[str, Any]:
        return read_object(self.root / DESCRIPTION)

    @property
    def dataset(self) -> Dataset:
        return Dataset(str(self.description.get("Name") or self.root.name), self.root)

    @property
    def made_by(self) -> str:
        """What the description says made the files, in lower case; empty if it does not say."""
        return str(self.description.get("GeneratedBy") or "").lower()

    @cached_property
    def subjects(self) -> list[str]:
        names = (path.name for path in self.root.glob("sub-*") if path.is_dir())
        return sorted(name.removeprefix("sub-") for name in names)

    @cached_property
    def derivatives(self) -> list["Folder"]:
        """Those one or two levels down, but for our own studies: their files are no inputs."""
        top = self.root / "derivatives"
        roots = [top, *top.glob("[!.]*/")]
        roots += [
            inner
            for outer in roots[1:]
            if not outer.name.startswith("sub-") and not any(outer.glob("sub-*"))
            for inner in outer.glob("[!.]*/")
        ]
        folders = (Folder(root) for root in sorted(roots) if any(root.glob("sub-*/")))
        return [folder for folder in folders if not folder._is_study]

    @property
    def _is_study(self) -> bool:
        return RunFolder(self.root).provenance.exists()

    def images(self, subject: str) -> list[BidsFile]:
        home = self.root / f"sub-{subject}"
        paths = (
            path
            for visit in (home, *home.glob("ses-*"))
            for path in (*_listing(visit), *_listing(visit / "anat"))
            if path.name.startswith("sub-") and path.name.endswith(EXTENSIONS)
        )
        return [BidsFile.parse(path) for path in sorted(paths)]

    def traits(self, subject: str) -> dict[str, str]:
        """The subject's row of participants.tsv, less its label and its person."""
        return {key: value for key, value in self._row(subject).items() if key != "person"}

    def person(self, subject: str) -> str:
        return self._row(subject).get("person", subject).removeprefix("sub-")

    def _row(self, subject: str) -> dict[str, str]:
        return self._participants.get(subject, {})

    @cached_property
    def _participants(self) -> dict[str, dict[str, str]]:
        path = self.root / "participants.tsv"
        if not os.path.lexists(path):
            return {}
        alike: dict[str, list[str]] = {}
        for subject in self.subjects:
            alike.setdefault(loose_label(subject), []).append(subject)
        rows: dict[str, dict[str, str]] = {}
        for row in read_rows(path, "participant_id"):
            label = row.pop("participant_id", "").removeprefix("sub-")
            meant = alike.get(loose_label(label), [])
            for subject in [label] if label in meant else meant:
                if subject != label and len(meant) > 1:
                    raise InputError(f"{path}: {label} may be any of {meant}. Spell it in full.")
                if rows.setdefault(subject, row) != row:
                    raise InputError(f"{path} has two rows for sub-{subject}. Keep one.")
        return rows


def open_dataset(root: Path) -> Folder:
    # Links stay unresolved, so that messages name the paths that the user knows.
    folder = Folder(root.absolute())
    if not root.is_dir():
        raise MissingInputError(f"There is no folder {root}. Give the root of a BIDS dataset.")
    if not folder.subjects:
        raise MissingInputError(f"{root} has no sub-* folder. Give the root of a BIDS dataset.")
    return folder


def read_object(path: Path) -> dict[str, Any]:
    """A JSON file of fields, which are none if there is no such file."""
    if not os.path.lexists(path):
        return {}
    require_file(path)
    content = store.read_json(path)
    if not isinstance(content, dict):
        raise InputError(f"{path} does not hold a JSON object, `{{...}}`. Repair it.")
    return content


def _listing(folder: Path) -> Iterator[Path]:
    """Unlike `glob`, this keeps links whose content is absent, and hides no unreadable folder."""
    try:
        yield from folder.iterdir()
    except (FileNotFoundError, NotADirectoryError):
        return
    except PermissionError as error:
        raise InputError(f"{folder} may not be read. Change its permissions.") from error
