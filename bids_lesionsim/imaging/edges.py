"""Whether an image shows an edge where a mask has its outline."""

import numpy as np
from scipy import ndimage

from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image, Mask

_FEWEST_FACES = 500


def edge_agreement(mask: Mask, image: Image, *, bright: bool, erosions: int = 0) -> float:
    """The share of the outline across which the image is darker inside, or else `bright`er.

    It is about half by chance. With `erosions` it is the best of the mask and its shrunken
    copies, since masks are often dilated. It is NaN for an outline too small to judge.
    Both volumes share one grid.
    """
    if not mask.data.any():
        return np.nan
    box = mask.grid.box_around(mask.data, 2 * mask.grid.spacing_mm.max())
    inside, values = mask.data[box], image.data[box] * (-1 if bright else 1)
    shares = []
    for _ in range(erosions + 1):
        steps = np.concatenate([_outward_steps(inside, values, axis) for axis in range(3)])
        if (n_faces := np.count_nonzero(steps)) >= _FEWEST_FACES:
            shares.append(np.count_nonzero(steps > 0) / n_faces)
        inside = ndimage.binary_erosion(inside)
    return float(max(shares, default=np.nan))


def _outward_steps(inside: Array, values: Array, axis: int) -> Array:
    """At each face of the outline along one axis: two voxels outside less two inside."""
    inside, values = np.moveaxis(inside, axis, 0), np.moveaxis(values, axis, 0)
    i, j, k = np.nonzero(inside[1:-2] != inside[2:-1])
    rise = values[i + 2, j, k] + values[i + 3, j, k] - values[i, j, k] - values[i + 1, j, k]
    return np.where(inside[i + 1, j, k], rise, -rise)
