"""What a file's name says it is. Real datasets name their masks more freely than BIDS allows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bids_lesionsim.imaging.formats import OTHER_FORMATS, READABLE
from bids_lesionsim.model.people import loose_label

EXTENSIONS = (".nii", ".nii.gz")
# A second file of a pair is not listed.
IMAGE_ENDINGS = tuple(
    ending
    for endings in (READABLE, *OTHER_FORMATS)
    for ending in endings
    if not ending.startswith((".hdr", ".rec", ".brik", ".dcm", ".ima", ".zip", ".vtk"))
)
# UNIT1 is MP2RAGE's T1-weighted image.
T1W_SUFFIXES = ("T1w", "UNIT1")
CONTRASTS = ("FLAIR", "T2w", "PDw")
SUFFIXES = (*T1W_SUFFIXES, *CONTRASTS)
# The entities that tell one acquisition from another.
IDENTITY = ("ses", "task", "acq", "ce", "rec", "run", "echo", "chunk", "space", "res")
_OWN_SPACES = {"t1w", "t1", "unit1", "anat", "orig", "native", "individual", "scanner"}
_CONTRAST_NAMES = {name.lower(): name for name in CONTRASTS} | {"t2": "T2w", "pd": "PDw"}


@dataclass(frozen=True, eq=False)
class BidsFile:
    """`words` are the parts of the name that are not `key-value`; BIDS allows only the suffix."""

    path: Path
    entities: Mapping[str, str]
    words: tuple[str, ...]
    suffix: str

    @classmethod
    def parse(cls, path: Path) -> Self:
        stem = re.sub(r"(\.seg)?\.\w+(\.(gz|bz2|zst|xz))?$", r"\1", path.name, flags=re.IGNORECASE)
        # Tools put letters before a scan's name, as SPM does with `rmsub-01_FLAIR`.
        parts = re.sub(r"(?<=_)[a-z]+(?=sub-)", "", stem).replace(".seg", "_seg").split("_")
        entities = dict(part.split("-", 1) for part in parts if "-" in part)
        if "ses" not in entities and (session := re.search(r"(?:^|[/_])ses-([^/_]+)", _home(path))):
            entities = dict([*list(entities.items())[:1], ("ses", session[1])]) | entities
        words = tuple(part.lower() for part in parts if "-" not in part)
        return cls(path, entities, words, parts[-1])

    @property
    def name(self) -> str:
        """Its entities, less `desc`, which names the case in our outputs."""
        return "_".join(f"{key}-{value}" for key, value in self.entities.items() if key != "desc")

    @property
    def identity(self) -> set[tuple[str, str]]:
        """The entities that it shares with the scan that it belongs to."""
        found = {key: loose_label(self.entities[key]) for key in IDENTITY if key in self.entities}
        if found.get("space") in {*_OWN_SPACES, *_CONTRAST_NAMES}:
            del found["space"]
        if "ses" in found:
            found["ses"] = self.entities["ses"]  # a subject may have both `1` and `01`
        return set(found.items())

    @property
    def drawn_on(self) -> str | None:
        """The contrast, other than T1w, in whose space the name says that a mask lies."""
        hints = [self.entities["space"].lower()] if "space" in self.entities else self.words
        return next((_CONTRAST_NAMES[hint] for hint in hints if hint in _CONTRAST_NAMES), None)

    def is_scan(self, *suffixes: str) -> bool:
        magnitude = self.entities.get("part", "mag") == "mag"
        return self.suffix in suffixes and self.path.parent.name == "anat" and magnitude

    @property
    def is_in_t1w_space(self) -> bool:
        """Its name has a FLAIR's, but says that it was resliced, as LST's `rm` and `mr` do."""
        return bool(re.search(r"^[pb]les_.*_(rm|mr)|_in_?T1", self.path.name))

    @property
    def is_bids_like(self) -> bool:
        """Named, stored and placed as BIDS has it, or in the folder above `anat`."""
        name, folder = self.path.name, self.path.parent.name
        is_placed = folder == "anat" or folder.startswith(("sub-", "ses-"))
        return is_placed and name.startswith("sub-") and name.endswith(EXTENSIONS)

    @property
    def is_brain_mask(self) -> bool:
        named = (self.entities.get("desc", ""), self.entities.get("label", ""), *self.words)
        of_brain = self.suffix == "mask" and "brain" in map(str.lower, named)
        return (of_brain or self.suffix == "brainmask") and not self.drawn_on


def _home(path: Path) -> str:
    """A file's folders, from its subject's down; empty if it is in no subject's folder."""
    parts = path.parent.parts
    depths = [depth for depth, part in enumerate(parts) if part.lower().startswith("sub-")]
    return "/".join(parts[depths[-1] :]) if depths else ""


def sidecar(image: Path) -> Path:
    """The JSON file that describes an image."""
    return image.with_name(Path(image.name.removesuffix(".gz")).stem + ".json")


def with_sidecars(*images: Path) -> tuple[Path, ...]:
    return (*images, *map(sidecar, images))


def joined_entities(name: str) -> str:
    """`sub-07_ses-2` is `07ses2`."""
    return re.sub(r"[^A-Za-z0-9]", "", name.removeprefix("sub-"))
