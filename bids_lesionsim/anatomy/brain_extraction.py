"""Extracts the brain from a whole head: pose a model of it, then fit the model's outline."""

import numpy as np
from scipy import ndimage

from bids_lesionsim.anatomy.brain_model import head_model
from bids_lesionsim.anatomy.brain_outline import fit_outline
from bids_lesionsim.anatomy.brain_pose import find_pose
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Mask

_WORKING_SPACING_MM = 2.0
# Real heads reach 0.6 or more; one that is upside down or back to front, under 0.45.
_LEAST_CORRELATION = 0.5


def extract_brain(t1w: Image) -> tuple[Mask, Array]:
    """The brain, and the matrix that maps the model's world to the head's."""
    head, model = _working_image(t1w), head_model()
    pose = find_pose(head, model)
    if pose.correlation < _LEAST_CORRELATION:
        raise InputError(
            "No brain was found in the scan. Check that it is a T1w scan of a whole adult head, "
            "and that its header has the right orientation and voxel size; or strip its skull."
        )
    distance = fit_outline(head, model, pose.matrix)
    depth = resample(distance.with_data(-distance.data), t1w.grid, np.linalg.inv(pose.matrix))
    return Mask(depth.data > 0, t1w.grid), pose.matrix


def _working_image(t1w: Image) -> Image:
    """The head in voxels of about 2 mm, with air at 0 and bright tissue at 1."""
    factors = np.maximum(np.rint(_WORKING_SPACING_MM / t1w.grid.spacing_mm), 1).astype(int)
    nx, ny, nz = (t1w.grid.shape // factors).tolist()
    fx, fy, fz = factors.tolist()
    blocks = t1w.data[: nx * fx, : ny * fy, : nz * fz].reshape(nx, fx, ny, fy, nz, fz)
    affine = t1w.grid.affine @ np.diag([fx, fy, fz, 1])
    affine[:3, 3] = t1w.grid.to_world((factors - 1) / 2)
    single = blocks[:, 0, :, 0, :, 0]
    low, high = np.percentile(single[::2, ::2, ::2], [0.5, 99.9])
    mean = blocks.sum(axis=1).sum(axis=2).sum(axis=3) / (fx * fy * fz)
    # MP2RAGE fills air and bone with noise over the whole range. No tissue is that rough.
    roughness = ndimage.uniform_filter(np.abs(single - mean), 3) / (high - low or 1)
    data = np.maximum(mean - low, 0) * np.clip((0.16 - roughness) / 0.05, 0, 1)
    bright = np.percentile(data[data >= data.mean()], 90) or 1
    return Image(np.minimum(data / bright, 1.5), Grid((nx, ny, nz), affine))
