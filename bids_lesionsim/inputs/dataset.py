"""A BIDS dataset on disk: its subjects, and the anatomical images of one subject at a time."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bids_lesionsim import store
from bids_lesionsim.errors import InputError, MissingInputError
from bids_lesionsim.inputs.filenames import EXTENSIONS, IMAGE_ENDINGS, BidsFile
from bids_lesionsim.model.people import loose_label
from bids_lesionsim.model.scans import Dataset
from bids_lesionsim.store import require_file
from bids_lesionsim.tsv import read_rows
from bids_lesionsim.workflow.folder import RunFolder

DESCRIPTION = "dataset_description.json"
# Folders that hold no anatomical image's mask.
_OTHER_FOLDERS = re.compile(r"\..*|func|dwi|fmap|perf|pet|figures|surf|te?mp|trash")
# Stand-ins for a person who is not known, beyond the usual ways to leave a cell empty.
_NOBODY = re.compile(r"none|nil|unknown|missing|not ?(available|applicable|known)|tbd|#.*!|-\d+")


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
        homes = (e for e in _listing(self.root) if e.name.startswith("sub-") and e.is_dir())
        return [home.name.removeprefix("sub-") for home in homes]

    @cached_property
    def derivatives(self) -> list["Folder"]:
        """Those one or two levels down, but for our own studies: their files are no inputs."""
        top = self.root / "derivatives"
        outer = [Folder(root) for root in _subfolders(top)]
        inner = [Folder(root) for one in outer if not one.entries for root in _subfolders(one.root)]
        folders = sorted([Folder(top), *outer, *inner], key=lambda folder: folder.root)
        return [folder for folder in folders if not folder._is_study and folder.entries]

    @property
    def _is_study(self) -> bool:
        return RunFolder(self.root).is_claimed

    @cached_property
    def entries(self) -> dict[str, list[str]]:
        """The folders and images at the top that name a subject, by its loose label."""
        found: dict[str, list[str]] = {}
        for entry in _listing(self.root):
            if (label := _subject_in(entry.name)) and (entry.is_dir() or _is_image(entry.name)):
                found.setdefault(loose_label(label), []).append(entry.name)
        return found

    def images(self, subject: str) -> list[BidsFile]:
        """The subject's own files that are laid out as BIDS has it."""
        home = self.root / f"sub-{subject}"
        paths = (
            Path(entry)
            for visit in (home, *home.glob("ses-*"))
            for entry in (*_listing(visit), *_listing(visit / "anat"))
            if entry.name.startswith("sub-") and entry.name.endswith(EXTENSIONS)
        )
        return [BidsFile.parse(path) for path in sorted(paths)]

    def annotations(self, subject: str) -> dict[BidsFile, "Folder"]:
        """All images of the subject, here and in the derivatives, each with its dataset."""
        return {
            BidsFile.parse(path): folder
            for folder in (self, *self.derivatives)
            for entry in folder.entries.get(loose_label(subject), ())
            if self.meant_by(_subject_in(entry)) == [subject]
            for path in images_under(folder.root / entry)
        }

    def strays(self, derivative: "Folder") -> list[Path]:
        """A derivative's entries that are of no one subject of this dataset."""
        entries = (entry for alike in derivative.entries.values() for entry in alike)
        return [derivative.root / e for e in entries if len(self.meant_by(_subject_in(e))) != 1]

    def meant_by(self, label: str) -> list[str]:
        """The subject of that label, or else those whose labels differ in case or padding."""
        alike = self._alike.get(loose_label(label), [])
        return [label] if label in alike else alike

    def traits(self, subject: str) -> dict[str, str]:
        """The subject's row of participants.tsv, less its label and its person."""
        return {key: value for key, value in self._row(subject).items() if key != "person"}

    def lacks_row(self, subject: str) -> bool:
        """Others' persons are stated, and participants.tsv does not list this subject."""
        return bool(self._stated_persons) and subject not in self._participants

    def person(self, subject: str) -> str:
        return self._stated_persons.get(subject, subject)

    def subjects_of_person(self, subject: str) -> frozenset[str]:
        """All subjects of this one's person, if participants.tsv states who that is."""
        return frozenset(self._subjects_by_person.get(self._stated_persons.get(subject, ""), ()))

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for subject in self.subjects:
            alike.setdefault(loose_label(subject), []).append(subject)
        return alike

    @cached_property
    def _stated_persons(self) -> dict[str, str]:
        """By subject. Names that differ only in letter case take the first one's spelling."""
        spellings: dict[str, str] = {}
        names = {s: self._row(s).get("person", "").removeprefix("sub-") for s in self.subjects}
        return {
            subject: spellings.setdefault(name.lower(), name)
            for subject, name in names.items()
            if name and not _NOBODY.fullmatch(name.lower())
        }

    @cached_property
    def _subjects_by_person(self) -> dict[str, list[str]]:
        subjects: dict[str, list[str]] = {}
        for subject, person in self._stated_persons.items():
            subjects.setdefault(person, []).append(subject)
        return subjects

    def _row(self, subject: str) -> dict[str, str]:
        return self._participants.get(subject, {})

    @cached_property
    def _participants(self) -> dict[str, dict[str, str]]:
        path = self.root / "participants.tsv"
        if not os.path.lexists(path):
            return {}
        rows: dict[str, dict[str, str]] = {}
        for row in read_rows(path, "participant_id"):
            label = row.pop("participant_id", "").removeprefix("sub-").removesuffix(".0")
            if len(meant := self.meant_by(label)) > 1:
                raise InputError(f"{path}: {label} may be any of {meant}. Spell it in full.")
            for subject in meant:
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


def images_under(path: Path) -> Iterator[Path]:
    """The images of any format in a subject's folder; or `path` itself, if it is one."""
    if _is_image(path.name):
        yield path
    elif not _OTHER_FOLDERS.fullmatch(path.name) and not _links_upward(path):
        for entry in _listing(path):
            if entry.is_dir() or _is_image(entry.name):
                yield from images_under(path / entry.name)


def _links_upward(path: Path) -> bool:
    return path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())


def _subfolders(folder: Path) -> list[Path]:
    """Those that are neither hidden nor a subject's."""
    entries = (e for e in _listing(folder) if not e.name.startswith(".") and e.is_dir())
    return [Path(entry) for entry in entries if not _subject_in(entry.name)]


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_ENDINGS) and not name.startswith(".")


def _subject_in(name: str) -> str:
    found = re.search(r"(?:^|_[a-z]*)sub-([^_.]+)", name, re.IGNORECASE)
    return found[1] if found else ""


def _listing(folder: Path) -> list[os.DirEntry[str]]:
    """Unlike `glob`, this keeps links whose content is absent, and hides no unreadable folder."""
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except PermissionError as error:
        raise InputError(f"{folder} may not be read. Change its permissions.") from error
