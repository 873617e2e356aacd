"""The scans that a study reads. These hold paths, never voxels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Dataset:
    """`name` is for people, and tells a study's databases apart. `root` is the BIDS folder."""

    name: str
    root: Path


@dataclass(frozen=True)
class LabelFile:
    """A label image, with the map from its values to FreeSurfer's."""

    path: Path
    scheme: Mapping[int, int] = field(hash=False)


@dataclass(frozen=True, kw_only=True)
class Scan:
    """One T1w image.

    `name` is its entities, such as `sub-1004_ses-1`. `person` is the `person` column of
    participants.tsv, or else the subject's label; `traits` is the rest of that row.
    `subjects_of_person` are all the labels that have that `person`: none if it is not stated.
    `contrasts` holds the session's other images by suffix: FLAIR, T2w, PDw.
    """

    dataset: Dataset
    name: str
    person: str
    subjects_of_person: frozenset[str] = frozenset()
    t1w: Path
    brain_mask: Path | None = None
    contrasts: Mapping[str, Path] = field(default_factory=dict, hash=False)
    traits: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class Host(Scan):
    """A healthy scan that receives lesions."""

    labels: LabelFile | None = None


@dataclass(frozen=True, kw_only=True)
class Patient(Scan):
    """A scan with a lesion mask.

    `mask_drawn_on` is the image whose space the mask is in, when that is not the T1w's.
    """

    lesion_mask: Path
    mask_drawn_on: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Donor(Patient):
    """A patient whose lesions are grafted. `label` names it in file names, and is its alone."""

    label: str


@dataclass(frozen=True, kw_only=True)
class Atlas(Scan):
    """A labelled scan that multi-atlas segmenters learn from."""

    labels: LabelFile
