"""The volume of brain tissue: cerebrum, cerebellum and brainstem, with lesions and without CSF."""

import numpy as np

from bids_lesionsim.anatomy.flat_faces import flat_faces
from bids_lesionsim.anatomy.template_fit import coarse_template
from bids_lesionsim.anatomy.tissue import GM, WM, classify_tissue
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.bias_field import bias_field_of
from bids_lesionsim.imaging.filters import gaussian, ramp, weighted_gaussian
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Mask

ALGORITHM = 1

_DENOISING_SIGMA_MM = 0.7
# CSF is the darkest 0.1% of the brain's depths, about 0.5 ml. At its surface, bone is darker.
_DEPTHS_SIGMA_MM, _CSF_PERCENTILE = 10.0, 0.1
# Vessels with gadolinium, and fat, over white matter.
_TOO_BRIGHT = (1.25, 1.5)
_SIDES = ("left side", "right side"), ("back", "front"), ("base", "top")
_CEREBELLUM = (7, 8, 46, 47)
# An affine fit leaves some of the template's cerebellum outside even a whole brain.
_LEAST_SHARE_KEPT = 0.6
_SPARSE = np.s_[::2, ::2, ::2]


def brain_volume_mm3(t1w: Image, brain: Mask, lesions: Mask | None = None) -> float:
    """The sum of each voxel's share of tissue. Raises InputError if part of the brain is cut off.

    `t1w` has a true zero. `brain` may hold any amount of CSF.
    """
    box = brain.grid.box_around(brain.data)
    tissue = _tissue_shares(t1w.crop(box), brain.crop(box), lesions and lesions.crop(box))
    for plane in flat_faces(tissue)[:1]:
        axis = int(np.abs(plane[:3]).argmax())
        side = _SIDES[axis][int(plane[axis] > 0)]
        raise InputError(
            f"Brain is n/a: the field of view, or blanking, cuts off the brain's {side}."
        )
    return float(tissue.data.sum(dtype=np.float64)) * tissue.grid.voxel_mm3


def require_cerebellum(brain: Mask, to_template: Array) -> None:
    """Refuse a brain stripped of its cerebellum. The matrix maps voxels to the template's world."""
    _, labels = coarse_template()
    kept = resample(brain, labels.grid, brain.grid.affine @ np.linalg.inv(to_template))
    if kept.data[np.isin(labels.data, _CEREBELLUM)].mean() < _LEAST_SHARE_KEPT:
        raise InputError("Brain is n/a: the scan lacks much of the cerebellum.")


def _tissue_shares(t1w: Image, brain: Mask, lesions: Mask | None) -> Image:
    """CSF borders on grey matter, so a voxel's brightness between the two tells their mixture."""
    healthy = brain.data if lesions is None else brain.data & ~lesions.data
    # Lesions are left out of every step, so that what they look like has no bearing.
    t1w, spacing_mm = t1w.with_data(t1w.data * healthy), t1w.grid.spacing_mm
    classes = classify_tissue(t1w, brain.with_data(healthy)).data
    values = t1w.data / bias_field_of(t1w, brain.with_data(classes == WM)).data
    values = weighted_gaussian(values, healthy, _DENOISING_SIGMA_MM / spacing_mm)

    surrounded = gaussian(np.pad(brain.data[_SPARSE], 1), _DEPTHS_SIGMA_MM / (2 * spacing_mm))
    depths = (surrounded[1:-1, 1:-1, 1:-1] > 0.9) & healthy[_SPARSE]
    csf = float(np.percentile(values[_SPARSE][depths], _CSF_PERCENTILE))
    grey = float(np.median(values[_SPARSE][classes[_SPARSE] == GM]))
    shares = ramp(values, csf, grey) - ramp(values, *_TOO_BRIGHT)
    return t1w.with_data(np.where(healthy, shares, brain.data))
