"""Tells labels whose left lies on the right."""

import numpy as np

from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, pairs_of
from bids_lesionsim.imaging.volume import Labels


def swapped_structures(labels: Labels) -> list[str]:
    """The names of the left structures whose centres lie to the right of their partners'."""
    voxels = np.argwhere(labels.data != 0)
    values, x_mm = labels.data[tuple(voxels.T)], labels.grid.to_world(voxels)[:, 0]
    sides = (
        (left.name, x_mm[values == left.value], x_mm[values == right.value])
        for left, right in pairs_of(ALL_STRUCTURES)
    )
    return [
        name
        for name, left, right in sides
        if len(left) and len(right) and left.mean() > right.mean()
    ]
