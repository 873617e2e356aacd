"""Gives an image a true zero. MP2RAGE and standardised images have theirs within the tissue."""

import numpy as np

from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image, Mask

_DARK_PERCENTILE, _BRIGHT_PERCENTILE = 0.5, 85
# Interpolation takes CSF a little below zero: by up to this share of the image's range.
_UNDERSHOOT = 0.05
# Where stripping has left no air to go by: the darkest CSF of an MPRAGE, over its white matter.
_USUAL_CSF = 0.18
# More than this is not blank only in a head that has its air.
_LARGEST_HEAD_MM3 = 4.5e6


def blank_value(image: Image) -> float:
    """What stands for no signal: the value that all eight corners share, or else 0."""
    corners = image.data[np.ix_([0, -1], [0, -1], [0, -1])]
    return float(corners.flat[0]) if np.ptp(corners) == 0 else 0.0


def zero_level(image: Image, ignore: Mask | None = None) -> float:
    """The value of a voxel that gives no signal. It is 0 in an ordinary magnitude image."""
    blank = blank_value(image)
    if blank == 0 and image.data.min() >= 0:
        return 0.0
    sparse: Array = image.data[::3, ::3, ::3]
    kept = sparse != blank
    values = sparse[kept if ignore is None else kept & ~ignore.data[::3, ::3, ::3]]
    if not values.size:
        return 0.0
    dark, bright = np.percentile(values, [_DARK_PERCENTILE, _BRIGHT_PERCENTILE]).tolist()
    lowest_zero = dark + _UNDERSHOOT * (bright - dark)
    is_air = blank <= lowest_zero and bright - blank < 2 * (bright - dark)
    # A small positive blank is more likely padding than an offset of the whole image.
    if is_air and not 0 < blank < _USUAL_CSF * bright:
        return blank
    if lowest_zero >= 0:
        return 0.0
    if kept.mean() * image.data.size * image.grid.voxel_mm3 > _LARGEST_HEAD_MM3 or kept.all():
        return dark
    return dark - _USUAL_CSF / (1 - _USUAL_CSF) * (bright - dark)


def with_true_zero(image: Image, ignore: Mask | None = None) -> Image:
    """Less its `zero_level`, with blank voxels at 0. An ordinary image is returned as it is."""
    blank, zero = blank_value(image), zero_level(image, ignore)
    if blank == zero == 0:
        return image
    # Only blank voxels may be 0, or they would pass for holes in the brain.
    faintest = 1e-4 * (float(image.data.max()) - zero)
    return image.with_data(np.maximum(image.data - zero, faintest) * (image.data != blank))


def on_scale_of(original: Image, changed: Image, ignore: Mask | None = None) -> Image:
    """`changed` is `with_true_zero(original)` after an edit. Returns `original` after that edit."""
    shifted = with_true_zero(original, ignore)
    if shifted is original:
        return changed
    restored = changed.data + np.float32(zero_level(original, ignore))
    return changed.with_data(np.where(changed.data == shifted.data, original.data, restored))
