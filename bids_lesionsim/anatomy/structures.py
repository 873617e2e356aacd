"""The structures that are measured, with FreeSurfer's label values and names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import LARGEST_LABEL, Labels

Side = Literal["left", "right"]


@dataclass(frozen=True)
class Structure:
    """The voxels that have any of `values`. `partner` names its twin on the other side."""

    name: str
    values: tuple[int, ...]
    abbreviation: str
    side: Side | None = None
    partner: str | None = None

    @property
    def value(self) -> int:
        """The label that stands for it where there can be only one."""
        return self.values[0]


@dataclass(frozen=True)
class Sum:
    """Structures whose volumes are added up, by name."""

    name: str
    members: tuple[str, ...]


def _pair(part: str, left: int, right: int, abbreviation: str) -> tuple[Structure, Structure]:
    return (
        Structure(f"Left-{part}", (left,), f"L.{abbreviation}", "left", f"Right-{part}"),
        Structure(f"Right-{part}", (right,), f"R.{abbreviation}", "right", f"Left-{part}"),
    )


DEEP_GREY = (
    *_pair("Thalamus", 10, 49, "Tha"),
    *_pair("Caudate", 11, 50, "Cau"),
    *_pair("Putamen", 12, 51, "Put"),
    *_pair("Pallidum", 13, 52, "Pal"),
    *_pair("Hippocampus", 17, 53, "Hip"),
    *_pair("Amygdala", 18, 54, "Amy"),
    *_pair("Accumbens-area", 26, 58, "Acc"),
)
BRAINSTEM = Structure("Brain-Stem", (16,), "BS")
# The 15 of González-Villà et al. (2017), with their abbreviations.
PAPER_STRUCTURES = (*DEEP_GREY, BRAINSTEM)
VENTRICLES = (*_pair("Lateral-Ventricle", 4, 43, "LV"), Structure("3rd-Ventricle", (14,), "3V"))
ALL_STRUCTURES = (*PAPER_STRUCTURES, *VENTRICLES)


def values_of(structures: Iterable[Structure]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(value for structure in structures for value in structure.values))


PAPER_VALUES = values_of(PAPER_STRUCTURES)
# With their temporal horns, which FreeSurfer labels apart.
LATERAL_VENTRICLES = (4, 43, 5, 44)
CEREBRAL_WHITE_MATTER = (2, 41)


def pairs_of(structures: Sequence[Structure]) -> list[tuple[Structure, Structure]]:
    """Each left structure whose partner is there too, with that partner."""
    by_name = {structure.name: structure for structure in structures}
    return [
        (left, by_name[left.partner])
        for left in structures
        if left.side == "left" and left.partner in by_name
    ]


LEFT_RIGHT_VALUES = (
    *((left.value, right.value) for left, right in pairs_of(ALL_STRUCTURES)),
    (5, 44),
    CEREBRAL_WHITE_MATTER,
)


def sums_of(structures: Sequence[Structure]) -> list[Sum]:
    """Both sides of each pair, named without the side; then `Deep-Grey`, if it is whole."""
    sums = [
        Sum(left.name.removeprefix("Left-"), (left.name, right.name))
        if left.name.startswith("Left-")
        else Sum(f"{left.name}+{right.name}", (left.name, right.name))
        for left, right in pairs_of(structures)
    ]
    if set(DEEP_GREY) <= set(structures):
        sums.append(Sum("Deep-Grey", tuple(structure.name for structure in DEEP_GREY)))
    return sums


def only_structures(labels: Labels, structures: Iterable[Structure] = PAPER_STRUCTURES) -> Labels:
    """All other labels become background."""
    values = list(values_of(structures))
    kept = np.zeros(LARGEST_LABEL + 1, Labels.dtype)
    kept[values] = values
    return labels.with_data(kept[labels.data])


def volumes_mm3(labels: Labels, structures: Iterable[Structure] = PAPER_STRUCTURES) -> Array:
    """In the order of `structures`."""
    counts = np.bincount(labels.data[labels.data > 0], minlength=LARGEST_LABEL + 1)
    return np.array([counts[list(s.values)].sum() for s in structures]) * labels.grid.voxel_mm3
