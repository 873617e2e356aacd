"""Finds the brain in a T1w scan, whether or not its skull has been stripped."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy import ndimage

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.imaging.zero_level import blank_value

ALGORITHM = 1

# Between these volumes, what is not blank may be a large brain or a small, cropped head.
_SMALLEST_HEAD_ML = 1000.0
_LARGEST_BRAIN_ML = 2600.0
_FULLEST_BOX = 0.9  # A brain fills about half of the box around it.
_SHELL_MM = 3.0
_SKULL_DEPTH_MM = 24.0
_RIM_MM = 1.0


def is_stripped(t1w: Image) -> bool:
    """Whether all but the brain is blank. Blank air or a blanked face does not make it so."""
    foreground = _foreground(t1w)
    volume_ml = foreground.volume_mm3 / 1000
    if _SMALLEST_HEAD_ML < volume_ml < _LARGEST_BRAIN_ML:
        return _is_bare(t1w, foreground)
    return volume_ml <= _SMALLEST_HEAD_ML


def find_brain(t1w: Image, lesions: Mask | None = None) -> Mask:
    """The brain with its ventricles. For a stripped scan, all that the stripping kept.

    What a head shows within `lesions` has no bearing on the result.
    """
    foreground = _foreground(t1w)
    if not foreground.data.any():
        raise InputError("The scan is blank: all its voxels have one value.")
    if not is_stripped(t1w):
        brain, _ = _extracted(_Content(_flat_within(t1w, lesions)))
        return Mask(brain, t1w.grid)
    box = t1w.grid.box_around(foreground.data)
    cropped = foreground.crop(box)
    return cropped.with_data(fill_holes(cropped.data)).uncrop(box, t1w.grid)


def head_pose(t1w: Image, lesions: Mask | None = None) -> Array | None:
    """`find_brain`'s map from the head model's world to the scan's. A stripped scan has none."""
    return None if is_stripped(t1w) else _extracted(_Content(_flat_within(t1w, lesions)))[1]


def fill_holes(mask: Array) -> Array:
    """What `ndimage.binary_fill_holes` gives, several times faster."""
    gaps, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return gaps[1:-1, 1:-1, 1:-1] != gaps[0, 0, 0]


def _foreground(t1w: Image) -> Mask:
    return Mask(t1w.data != blank_value(t1w), t1w.grid)


def _flat_within(t1w: Image, lesions: Mask | None) -> Image:
    """With the lesions as bright as the tissue around them."""
    if lesions is None or not lesions.data.any():
        return t1w
    around = within(lesions, _RIM_MM + t1w.grid.spacing_mm.min()).data & ~lesions.data
    return t1w.with_data(np.where(lesions.data, np.median(t1w.data[around]), t1w.data))


@dataclass(unsafe_hash=True)
class _Content:
    """An image that equals any other with the same voxels and grid."""

    image: Image = field(compare=False)
    digest: bytes = field(init=False)

    def __post_init__(self) -> None:
        geometry = np.append(self.image.grid.affine, self.image.grid.shape)
        self.digest = hashlib.sha256(self.image.data.data).digest() + geometry.tobytes()


# A scan's check, its remedy and its segmenter each ask for the same brain, one after another.
@lru_cache(maxsize=4)
def _extracted(head: _Content) -> tuple[Array, Array]:
    # Its libraries take a while to load, and stripped scans do without them.
    from bids_lesionsim.anatomy.brain_extraction import extract_brain

    brain, pose = extract_brain(head.image)
    return brain.data, pose


def _is_bare(t1w: Image, foreground: Mask) -> bool:
    """Peeled shell by shell, a brain only brightens, while a head darkens again at its skull."""
    strides = np.maximum(np.rint(_SHELL_MM / t1w.grid.spacing_mm), 1).astype(int)
    box = t1w.grid.box_around(foreground.data, 2 * _SHELL_MM)
    coarse = tuple(slice(p.start, p.stop, n) for p, n in zip(box, strides, strict=True))
    kept = foreground.data[coarse]
    solid = fill_holes(kept | ndimage.binary_closing(kept))
    if solid.mean() > _FULLEST_BOX:
        return False
    # Depth is from blank voxels alone: the edge of the field of view may cut through a head.
    depth_mm = ndimage.distance_transform_edt(solid, strides * t1w.grid.spacing_mm)[solid]
    values, shells = t1w.data[coarse][solid], np.ceil(depth_mm / _SHELL_MM)
    medians = np.array(
        [np.median(values[shells == n]) for n in np.unique(shells[depth_mm < _SKULL_DEPTH_MM])]
    )
    dark, dim, bright = np.percentile(values, [5, 20, 75])
    has_skull = np.max(np.maximum.accumulate(medians) - medians) > 0.2 * (bright - dark)
    # Spline interpolation leaves a wide halo that is almost blank, and no part of the brain.
    has_halo = dim - dark < 0.02 * (bright - dark) and medians[0] < dark + 0.1 * (bright - dark)
    return not (has_skull or has_halo)
