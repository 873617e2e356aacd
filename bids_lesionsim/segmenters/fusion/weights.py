"""How far to believe each atlas at each place: joint label fusion (Wang et al., 2013).

Atlases that differ from the scan in the same way are likely to err in the same way, so they
share one voice between them.
"""

from concurrent.futures import Executor

import numpy as np

from bids_lesionsim.imaging.compiled import kernel
from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.registration.nonrigid import list_cells

_PATCH_VOXELS = 6
_NOISE = 0.02
_RIDGE = 0.1
_SMOOTHING_SIGMA_CELLS = 1.2
_BATCHES = 16


def joint_weights(scan: Array, images: Array, region: Array, pool: Executor) -> Array:
    """Shape (atlases, *region.shape). They add up to 1, and are even far from `region`."""
    cells = list_cells(region)
    # Patches overlap and weights are smoothed, so an evenly spread quarter of the cells will do.
    batches = np.array_split(cells[np.ptp(cells % 2, axis=1) == 0], _BATCHES)
    weights = np.zeros((len(images), *region.shape), np.float32)
    list(pool.map(lambda cells: _weigh(scan, images, cells, weights), batches))
    smooth = gaussian(weights, _SMOOTHING_SIGMA_CELLS)
    smooth += 1e-5
    return smooth / smooth.sum(axis=0)


@kernel
def _standard_patch(image: Array, cell: Array, patch: Array) -> None:
    """The voxels around a cell, less their mean and over their spread."""
    nx, ny, nz = image.shape
    reach = _PATCH_VOXELS // 2 - 1
    i = min(max(2 * cell[0] - reach, 0), nx - _PATCH_VOXELS)
    j = min(max(2 * cell[1] - reach, 0), ny - _PATCH_VOXELS)
    k = min(max(2 * cell[2] - reach, 0), nz - _PATCH_VOXELS)
    for a in range(_PATCH_VOXELS):
        for b in range(_PATCH_VOXELS):
            for c in range(_PATCH_VOXELS):
                value = image[np.uintp(i + a), np.uintp(j + b), np.uintp(k + c)]
                patch[(a * _PATCH_VOXELS + b) * _PATCH_VOXELS + c] = value
    total = squares = np.float32(0)
    for value in patch:
        total, squares = total + value, squares + value * value
    mean = np.float32(total / len(patch))
    scale = np.float32(1 / np.sqrt(abs(squares / len(patch) - mean * mean) + _NOISE**2))
    for n in range(len(patch)):
        patch[n] = (patch[n] - mean) * scale


@kernel
def _solve_for_ones(matrix: Array, result: Array) -> None:
    """Cholesky's method, in place on the lower triangle. LAPACK costs more for so small a job."""
    size = len(result)
    for a in range(size):
        for b in range(a + 1):
            rest = matrix[a, b]
            for n in range(b):
                rest -= matrix[a, n] * matrix[b, n]
            matrix[a, b] = np.sqrt(rest) if a == b else rest / matrix[b, b]
        rest = 1.0
        for n in range(a):
            rest -= matrix[a, n] * result[n]
        result[a] = rest / matrix[a, a]
    for a in range(size - 1, -1, -1):
        rest = result[a]
        for n in range(a + 1, size):
            rest -= matrix[n, a] * result[n]
        result[a] = rest / matrix[a, a]


@kernel
def _weigh(scan: Array, images: Array, cells: Array, weights: Array) -> None:
    count, size = len(images), _PATCH_VOXELS**3
    target = np.empty(size, np.float32)
    misses = np.empty((count, size), np.float32)
    shared, solution = np.empty((count, count)), np.empty(count)
    for cell in cells:
        _standard_patch(scan, cell, target)
        for a in range(count):
            _standard_patch(images[a], cell, misses[a])
            for n in range(size):
                misses[a, n] = abs(misses[a, n] - target[n])
            for b in range(a + 1):
                product = np.float32(0)
                for n in range(size):
                    product += misses[a, n] * misses[b, n]
                shared[a, b] = (product / size) ** 2
            shared[a, a] += _RIDGE
        _solve_for_ones(shared, solution)
        total = solution.sum()
        for a in range(count):
            weights[a, cell[0], cell[1], cell[2]] = solution[a] / total
