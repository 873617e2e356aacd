"""Finds segmentations of a study's cases that another program made."""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.errors import InputError, MissingInputError
from bids_lesionsim.inputs.filenames import BidsFile
from bids_lesionsim.inputs.label_tables import describe_labels
from bids_lesionsim.inputs.lesion_names import is_lesion_mask
from bids_lesionsim.model.scans import LabelFile

_EXTENSIONS = (".nii", ".nii.gz", ".mgz")
_EXPORTED_LABEL = re.compile(r"case[0-9a-f]{12}")


def exported_label(image: Path) -> str:
    """The subject that a case's T1w is exported as.

    It changes with the image, so a segmentation of an earlier simulation is never taken for this
    one's. It does not change when cases are added, and tells a segmenter nothing.
    """
    return "case" + store.fingerprint([image.name, store.file_fingerprint(image)])[:12]


@dataclass(frozen=True)
class Imported:
    """One program's segmentations."""

    source: Path
    _files: Mapping[Hashable, LabelFile]

    def find(self, image: Path) -> LabelFile | None:
        """The segmentation of a case, given the path of its T1w in the output folder."""
        exported = self._files.get(exported_label(image)) if image.exists() else None
        return exported or self._files.get(_own_key(BidsFile.parse(image)))

    def why_absent(self, image: Path) -> str:
        return (
            f"{self.source} has no segmentation of {image.name}, which is exported as "
            f"sub-{exported_label(image)}. Segment that image, and import again."
        )


def read_imported(source: Path) -> Imported:
    """Index a derivatives folder's `_dseg` files, or the files that a pattern with `*` matches.

    Their values are FreeSurfer's unless a dseg.tsv names them. They may be on any grid, but must
    be where the case is in the world, so files in a template's space are passed over.
    """
    root, pattern = _split(source)
    if not root.is_dir():
        raise MissingInputError(f"There is no folder {root} to import segmentations from.")
    files: dict[Hashable, LabelFile] = {}
    for key, file in _candidates(root, pattern):
        if key in files:
            raise InputError(
                f"{files[key].path} and {file.path} segment the same case. Choose between them "
                f"with a pattern in quotes, such as '{root}/**/*_seg-NAME*_dseg.nii.gz'."
            )
        files[key] = describe_labels(file, root, "freesurfer")
    if not files:
        raise MissingInputError(
            f"No file in {root} matches {pattern} and names a case. Keep the subjects of "
            "`lesionsim export`, or use names such as sub-01_desc-healthy_dseg.nii.gz."
        )
    return Imported(source, files)


def _split(source: Path) -> tuple[Path, str]:
    """The folder, and the pattern within it."""
    for position, part in enumerate(source.parts):
        if "*" in part:
            return Path(*source.parts[:position]).absolute(), "/".join(source.parts[position:])
    return source.absolute(), "sub-*/**/*_dseg.*"


def _candidates(root: Path, pattern: str) -> Iterator[tuple[Hashable, BidsFile]]:
    for path in sorted(root.glob(pattern)):
        if path.name.startswith(".") or not path.name.endswith(_EXTENSIONS):
            continue
        file = BidsFile.parse(path)
        if is_lesion_mask(file):
            continue
        if label := _EXPORTED_LABEL.search(path.relative_to(root).as_posix()):
            if "space" not in dict(file.identity):
                yield label[0], file
        elif {"sub", "desc"} <= file.entities.keys():
            yield _own_key(file), file


def _own_key(file: BidsFile) -> Hashable:
    scan = frozenset(entity for entity in file.identity if entity[0] != "res")
    return file.entities["sub"], scan, file.entities["desc"]
