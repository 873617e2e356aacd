"""Samples an image with a blur that is the same wherever a point falls between voxels.

Linear interpolation blurs most midway between voxels and not at all on them. Two scans of one
brain would then differ in bands, which a registration takes for movement. A quadratic B-spline
always adds a variance of a quarter of a voxel squared.
"""

import numpy as np

from bids_lesionsim.imaging.compiled import kernel
from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.registration.cells import Scalar, Vector, locate

_SPLINE_VARIANCE_VOXELS = 0.25
_HALF = np.float32(0.5)


def prefiltered(image: Image, sigma_mm: float) -> Image:
    """Blurred so that sampling leaves a blur of `sigma_mm` in all, where the voxels allow it."""
    variances = (sigma_mm / image.grid.spacing_mm) ** 2 - _SPLINE_VARIANCE_VOXELS
    return image.with_data(gaussian(image.data, np.sqrt(variances.clip(0))))


@kernel
def sample_cells(moving: Array, matrix: Array, field: Array, cells: Array) -> Array:
    """`moving` at the 8 voxels of each cell, shape (8, cells). Arguments are `warp_cells`'s."""
    batch = 256
    nx, ny, nz = moving.shape
    flat = moving.reshape(-1)
    x, y = np.uintp(ny * nz), np.uintp(nz)
    values = np.empty((8, len(cells)), np.float32)
    points = np.zeros((3, 8 * batch), np.float32)
    for first in range(0, len(cells), batch):
        some = cells[first : first + batch]
        locate(field, matrix, some, points)
        for n in range(8 * len(some)):
            i, along_x = _weights(points[0, n], nx)
            j, along_y = _weights(points[1, n], ny)
            k, along_z = _weights(points[2, n], nz)
            corner = i * x + j * y + k
            values[n & 7, first + (n >> 3)] = (
                along_x[0] * _plane(flat, corner, y, along_y, along_z)
                + along_x[1] * _plane(flat, corner + x, y, along_y, along_z)
                + along_x[2] * _plane(flat, corner + x + x, y, along_y, along_z)
            )
    return values


@kernel
def _weights(position: Scalar, size: int) -> tuple[np.uintp, Vector]:
    """The first of the three nearest voxels along one axis, and the weight of each."""
    position = min(max(position, _HALF), np.float32(size - 1.501))
    first = np.int32(position - _HALF)
    offset = position - np.float32(first + 1)
    before, after = _HALF * (_HALF - offset) ** 2, _HALF * (_HALF + offset) ** 2
    return np.uintp(first), (before, np.float32(1) - before - after, after)


@kernel
def _plane(flat: Array, at: np.uintp, y: np.uintp, along_y: Vector, along_z: Vector) -> Scalar:
    return (
        along_y[0] * _row(flat, at, along_z)
        + along_y[1] * _row(flat, at + y, along_z)
        + along_y[2] * _row(flat, at + y + y, along_z)
    )


@kernel
def _row(flat: Array, at: np.uintp, along: Vector) -> Scalar:
    return (
        along[0] * flat[at] + along[1] * flat[at + np.uintp(1)] + along[2] * flat[at + np.uintp(2)]
    )
