"""What a file's name says it is. Real datasets name their masks more freely than BIDS allows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

CONTRASTS = ("FLAIR", "T2w", "PDw")
SUFFIXES = ("T1w", *CONTRASTS)
# The entities that tell one acquisition from another.
_IDENTITY = ("ses", "task", "acq", "ce", "rec", "run", "echo", "chunk", "space", "res")
_OWN_SPACES = {"t1w", "t1", "anat", "orig", "native", "individual", "scanner"}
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
        parts = path.name.removesuffix(".gz").removesuffix(".nii").split("_")
        entities = dict(part.split("-", 1) for part in parts if "-" in part)
        home = path.parents[1] if path.parent.name == "anat" else path.parent
        if home.name.startswith("ses-") and "ses" not in entities:
            entities = dict([*list(entities.items())[:1], ("ses", home.name[4:])]) | entities
        words = tuple(part.lower() for part in parts if "-" not in part)
        return cls(path, entities, words, parts[-1])

    @property
    def name(self) -> str:
        """Its entities, less `desc`, which names the case in our outputs."""
        return "_".join(f"{key}-{value}" for key, value in self.entities.items() if key != "desc")

    @property
    def identity(self) -> set[tuple[str, str]]:
        """The entities that it shares with the scan that it belongs to."""
        found = {key: value for key, value in self.entities.items() if key in _IDENTITY}
        if found.get("space", "").lower() in {*_OWN_SPACES, *_CONTRAST_NAMES}:
            del found["space"]
        if "run" in found:
            found["run"] = found["run"].lstrip("0")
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
    def is_lesion_mask(self) -> bool:
        label = self.entities.get("label", "").lower()
        if "lesion" in self.entities or any(word.startswith("lesion") for word in self.words):
            return self.suffix not in SUFFIXES
        if self.suffix not in ("mask", "roi", "seg", "dseg", "probseg"):
            return False
        if label:
            return label == "l" or "lesion" in label
        return self.suffix == "roi" or "lesion" in self.entities.get("desc", "").lower()

    @property
    def is_brain_mask(self) -> bool:
        named = (self.entities.get("desc", ""), self.entities.get("label", ""), *self.words)
        of_brain = self.suffix == "mask" and "brain" in map(str.lower, named)
        return (of_brain or self.suffix == "brainmask") and not self.drawn_on

    @property
    def is_labels(self) -> bool:
        return self.suffix == "dseg" and not self.is_lesion_mask and not self.drawn_on


def sidecar(image: Path) -> Path:
    """The JSON file that describes an image."""
    return image.with_name(Path(image.name.removesuffix(".gz")).stem + ".json")


def with_sidecars(*images: Path) -> tuple[Path, ...]:
    return (*images, *map(sidecar, images))
