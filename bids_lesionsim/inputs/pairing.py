"""Finds the masks, labels and other contrasts that belong to each T1w scan of one subject."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from bids_lesionsim.errors import InputError, MissingInputError
from bids_lesionsim.imaging.header import read_header
from bids_lesionsim.inputs.dataset import Folder
from bids_lesionsim.inputs.filenames import CONTRASTS, SUFFIXES, T1W_SUFFIXES, BidsFile
from bids_lesionsim.inputs.lesion_names import is_lesion_mask, second_choice
from bids_lesionsim.model.people import loose_label

_PROGRAMS = re.compile(r"surfer|mriprep|qsiprep|synthseg|samseg|aseg|first|fsl|cat12|\bants|auto")


@dataclass(frozen=True)
class Subject:
    """`images` are in the dataset itself, and `accepted` those of its scans that were selected.

    `annotations` adds the derivatives' images, and tells the folder that holds each file.
    `spare_scans` are the UNIT1 scans of sessions that have a selected T1w.
    """

    folder: Folder
    label: str
    images: Sequence[BidsFile]
    accepted: Collection[Path]
    annotations: dict[BidsFile, Folder]
    prefer: Sequence[str]
    spare_scans: Sequence[BidsFile]

    @classmethod
    def of(
        cls,
        folder: Folder,
        label: str,
        images: Sequence[BidsFile],
        accepted: Collection[Path],
        prefer: Sequence[str],
    ) -> Self:
        t1ws = [file for file in images if file.is_scan("T1w") and file.path in accepted]
        spare = [file for file in images if file.is_scan("UNIT1") and _same_session(file, t1ws)]
        images = [file for file in images if file not in spare]
        sessions = {file.entities["ses"] for file in images if "ses" in file.entities}
        annotations = {
            _respelled(file, sessions): holder for file, holder in folder.annotations(label).items()
        }
        return cls(folder, label, images, accepted, annotations, prefer, spare)

    @property
    def home(self) -> Path:
        return self.folder.root / f"sub-{self.label}"

    @cached_property
    def lesion_masks(self) -> list[BidsFile]:
        return [file for file in self.annotations if is_lesion_mask(file, self.place(file))]

    @cached_property
    def label_files(self) -> list[BidsFile]:
        files = (f for f in self.annotations if f.suffix == "dseg" and f.is_bids_like)
        return [file for file in files if not file.drawn_on and not is_lesion_mask(file)]

    def place(self, file: BidsFile) -> str:
        """The folders between the dataset and a file, but for the subject's and the session's."""
        folders = file.path.parent.relative_to(self.folder.root).parts
        return "/".join(name for name in folders if not name.lower().startswith(("sub-", "ses-")))

    def scans(self, suffixes: Sequence[str] = T1W_SUFFIXES) -> list[BidsFile]:
        return [f for f in self.images if f.is_scan(*suffixes) and f.path in self.accepted]

    def contrasts(self, t1w: BidsFile) -> dict[str, Path]:
        """The session's other images. Of several, the one named most alike, then the first."""
        found = {}
        for suffix in CONTRASTS:
            if siblings := _same_session(t1w, self.scans([suffix])):
                found[suffix] = _most_alike(t1w, siblings).path
        return found

    def brain_mask(self, t1w: BidsFile) -> Path | None:
        """One that may lie in another image's space is left out: we can find the brain."""
        masks = [
            file
            for file in self.annotations
            if file.is_brain_mask
            and file.is_bids_like
            and self._owners(file) == [t1w]
            and (not self._processed_images(file) or _share_grid(file, t1w))
        ]
        mask = self._choose(t1w, masks, "brain masks")
        return mask.path if mask else None

    def labels(self, t1w: BidsFile, *, only_manual: bool) -> BidsFile | None:
        """A program's segmentation is nobody's truth, unless the user prefers it by name."""
        files = [file for file in self.label_files if t1w in self._owners(file)]
        trusted = [f for f in files if self._is_manual(f) or not all(self._rank(f))]
        return self._choose(t1w, trusted if trusted or only_manual else files, "label files")

    def lesion_mask(self, t1w: BidsFile) -> BidsFile | None:
        """None only if no mask can have been meant for this scan."""
        session = t1w.entities.get("ses")
        masks = [file for file in self.lesion_masks if file.entities.get("ses") in (None, session)]
        if masks and not any(map(self._fitting_scans, masks)):
            raise InputError(
                f"{masks[0].path} belongs to no T1w scan of sub-{self.label}. Give it the "
                "subject, session, run and space of the scan that it was drawn on."
            )
        own = [file for file in masks if t1w in self._owners(file)]
        return self._choose(t1w, own, "lesion masks", second_choice)

    def may_concern(self, file: BidsFile, chosen: Collection[Path]) -> bool:
        """False for a file that belongs only to scans that the run was not asked for."""
        scans = self._fitting_scans(file)
        return not scans or any(scan.path in chosen for scan in scans)

    def drawn_on(self, t1w: BidsFile, mask: BidsFile) -> Path | None:
        """The other image in whose space a mask lies, going by its grid and its name."""
        on_t1w = _share_grid(mask, t1w)
        if on_t1w and (mask.is_in_t1w_space or not mask.drawn_on):
            return None
        images = [
            file
            for file in _same_session(t1w, [*self.images, *self._processed_images(mask)])
            if file.is_scan(*([mask.drawn_on] if mask.drawn_on else SUFFIXES))
        ]
        if on_grid := [file for file in images if _share_grid(mask, file)]:
            return _most_alike(mask, on_grid).path
        if on_t1w or not mask.drawn_on:
            return None
        if not images:
            raise MissingInputError(
                f"{mask.path} was drawn on a {mask.drawn_on} image, and its session has none. "
                "Add that image, or give a mask in the space of the T1w."
            )
        return _most_alike(mask, images).path

    def _processed_images(self, file: BidsFile) -> list[BidsFile]:
        """The scans of the derivative that holds `file`, which may have moved them."""
        holder = self.annotations[file]
        return [
            other
            for other, folder in self.annotations.items()
            if folder is holder
            and holder is not self.folder
            and other.is_scan(*SUFFIXES)
            and other.is_bids_like
            and other is not file
        ]

    def _owners(self, file: BidsFile) -> list[BidsFile]:
        return [scan for scan in self._fitting_scans(file) if scan.path in self.accepted]

    def _fitting_scans(self, file: BidsFile) -> list[BidsFile]:
        """The T1w scans, selected or not, that a mask or label file may belong to."""
        if loose_label(file.entities.get("sub", self.label)) != loose_label(self.label):
            return []
        scans = [scan for scan in self.images if scan.is_scan(*T1W_SUFFIXES)]
        if file.drawn_on:
            # Its run and acquisition are the other image's, and it is registered in any case.
            space = {pair for pair in file.identity if pair[0] == "space"}
            scans = (
                _same_session(file, scans) if len(scans) > 1 or "ses" in file.entities else scans
            )
            return [scan for scan in scans if space <= scan.identity]
        fitting = [scan for scan in scans if _may_belong(file, scan, len(scans))]
        return [scan for scan in fitting if file.identity == scan.identity] or fitting

    def _choose(
        self,
        t1w: BidsFile,
        files: Sequence[BidsFile],
        what: str,
        by_name: Callable[[BidsFile], tuple[bool, ...]] = lambda _: (),
    ) -> BidsFile | None:
        """`by_name` ranks files that the user's preferences do not part."""
        if not files:
            return None
        ranks = {file: (*self._rank(file), *by_name(file)) for file in files}
        files = [file for file in files if ranks[file] == min(ranks.values())]
        # One that names the scan's run beats one that could be any run's.
        files = [f for f in files if f.drawn_on or self._owners(f) == [t1w]] or files
        if len(files) > 1:
            raise InputError(
                f"{t1w.path} has {len(files)} {what}: {', '.join(map(self._relative, files))}. "
                "Choose with --prefer WORD, where WORD is a part of one of these paths."
            )
        if not files[0].drawn_on and len(owners := self._owners(files[0])) > 1:
            raise InputError(
                f"{files[0].path} may belong to any of {', '.join(f.name for f in owners)}. "
                "Put its scan's entities in its name, or choose the scan with --bids-filter-file."
            )
        return files[0]

    def _rank(self, file: BidsFile) -> tuple[bool, ...]:
        """Lowest for the preferred. Whole words only, so that `rater1` is not `rater10`."""
        return tuple(
            not re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", self._relative(file), re.I)
            for word in self.prefer
        )

    def _is_manual(self, file: BidsFile) -> bool:
        holder = self.annotations[file]
        path = self._relative(file).lower()
        # Our own name stands on the truth of a demo or an export.
        if holder is self.folder or re.search("manual|lesionsim", path + holder.made_by):
            return True
        return not holder.made_by and not _PROGRAMS.search(path)

    def _relative(self, file: BidsFile) -> str:
        return file.path.relative_to(self.folder.root).as_posix()


def _respelled(file: BidsFile, sessions: Collection[str]) -> BidsFile:
    """With its session as the scans spell it: tools and people change the case and the padding."""
    given = file.entities.get("ses", "")
    alike = [session for session in sessions if loose_label(session) == loose_label(given)]
    return replace(file, entities={**file.entities, "ses": alike[0]}) if len(alike) == 1 else file


def _may_belong(file: BidsFile, scan: BidsFile, n_scans: int) -> bool:
    """It may leave entities out; but not the space, nor the session if there is a choice."""
    omitted = {key for key, _ in scan.identity - file.identity}
    needed = {"space", "ses"} if n_scans > 1 else {"space"}
    return file.identity <= scan.identity and not omitted & needed


def _same_session(file: BidsFile, others: Sequence[BidsFile]) -> list[BidsFile]:
    return [other for other in others if other.entities.get("ses") == file.entities.get("ses")]


def _most_alike(file: BidsFile, others: Sequence[BidsFile]) -> BidsFile:
    return min(others, key=lambda other: len(file.identity ^ other.identity))


def _share_grid(file: BidsFile, other: BidsFile) -> bool:
    """A file that cannot be read passes, so that the checks report it with all other problems."""
    try:
        return read_header(file.path).grid.matches(read_header(other.path).grid)
    except InputError:
        return True
