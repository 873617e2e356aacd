"""Tells where a caudate's outline is a guess: a lesion beside it can be just as dark."""

from collections.abc import Container

from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Labels, Mask

_CAUDATES = [structure for structure in PAPER_STRUCTURES if structure.name.endswith("Caudate")]
_BORDER_MM = 2.5
# `fusion` reports lesions in cells of two voxels, which reach beyond a mask.
_MASK_RIM_MM = 1.5
# On aged atlases, volumes were up to 30% off above this share of the border.
_LARGEST_SHARE = 0.12


def caudate_warnings(
    labels: Labels, measured: Container[str], found: Mask | None, masked: Mask | None
) -> list[str]:
    """`found` is what the segmenter took for lesions, and `masked` what the user gave it."""
    if found is None:
        return []
    if masked:
        found = found.with_data(found.data & ~within(masked, _MASK_RIM_MM).data)
    names = [c.name for c in _CAUDATES if c.name in measured and _borders(labels, c.value, found)]
    if not names:
        return []
    return [
        f"Dark white matter that no lesion mask covers borders {' and '.join(names)}, so the "
        "volume may be off by a tenth or more. Check the outline, or give a mask that covers it."
    ]


def _borders(labels: Labels, value: int, lesions: Mask) -> bool:
    inside = Mask(labels.data == value, labels.grid)
    box = labels.grid.box_around(inside.data, _BORDER_MM)
    border = within(inside.crop(box), _BORDER_MM).data & ~inside.data[box]
    return bool(lesions.data[box][border].sum() > _LARGEST_SHARE * border.sum())
