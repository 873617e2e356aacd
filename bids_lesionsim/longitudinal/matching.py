"""Takes out of the difference of two aligned scans all that is not a movement of tissue.

Every term is a function of the mean of the two, so swapping them changes only the sign.
"""

from dataclasses import dataclass

import numpy as np

from bids_lesionsim.imaging.compiled import kernel
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.longitudinal.space import Lattice

# Intensities are on the scale where white matter is 1.
KNOTS = np.linspace(0, 1.4, 8, dtype=np.float32)
_CSF_EDGE = (0.15, 0.45, 0.7)
_SAMPLES = 40_000
_LEAST_MISS = 0.01
# The second is narrow enough to follow a nucleus whose own intensity has changed.
_ROUGH_BIAS_CELLS, _FINE_BIAS_CELLS = 4.0, 1.2
_VARIANCE_CELLS = 0.7
# An edge may still be this far out of place, so it says less about the contrast.
_EDGE_DOUBT_VOXELS = 0.2


@dataclass(frozen=True)
class Comparison:
    """What is left of a difference, and what was taken out of it.

    `variance` is the local mean square of `residual`, for each cell. `contrast` is the difference
    at each of `KNOTS`. `blur` is the first scan's extra variance, in voxels squared, as xx, yy,
    zz, xy, yz, zx.
    """

    residual: Array
    gradient: Array
    variance: Array
    contrast: Array
    blur: Array


def compare(first: Array, second: Array, trust: Array, lattice: Lattice) -> Comparison:
    """The scans are of shape (8, cells). `trust` is 0 for the cells to leave out, and else 1."""
    mean, difference = (first + second) / 2, first - second
    derivatives = _derivatives(lattice.volume(mean).data, lattice.voxels)
    gradient, curvature = derivatives[:3], derivatives[3:]

    bias = _bias(difference, mean, trust, lattice, _ROUGH_BIAS_CELLS)
    chosen = np.flatnonzero(trust)
    chosen = chosen[:: 1 + len(chosen) // _SAMPLES]
    at = np.arange(len(chosen)) % 8, chosen
    contrast, blur = _fit_protocol(difference[at], mean[at], bias[chosen], derivatives[:, *at])
    residual = difference - _curve(mean, contrast) - np.tensordot(blur, curvature, axes=1)

    usual = np.median(np.abs(residual[at] - (bias * mean)[at]))
    miss = ((residual - bias * mean) ** 2).mean(axis=0)
    weights = trust / (1 + (miss / (3 * usual + _LEAST_MISS) ** 2) ** 2)
    residual -= mean * _bias(residual, mean, weights, lattice, _FINE_BIAS_CELLS)
    squares, support = lattice.smoothed(
        np.stack([trust * (residual**2).mean(axis=0), trust]), _VARIANCE_CELLS
    )
    return Comparison(residual, gradient, squares / (support + 1e-6), contrast, blur)


def _bias(difference: Array, mean: Array, weights: Array, lattice: Lattice, sigma: float) -> Array:
    """The difference of the two bias fields, in each cell."""
    sums = weights * np.stack([np.einsum("vc,vc->c", mean, other) for other in (difference, mean)])
    products, squares = lattice.smoothed(sums, sigma)
    return products / (squares + 1e-4)


def _fit_protocol(
    difference: Array, mean: Array, bias: Array, derivatives: Array
) -> tuple[Array, Array]:
    """The difference of contrast and of blur, by robust regression."""
    steepness = np.linalg.norm(derivatives[:3], axis=0)
    terms = np.stack(
        [
            *(_curve(mean, unit) for unit in np.eye(len(KNOTS), dtype=np.float32)),
            *derivatives[3:],
            # These two are fitted and left in. Else atrophy, which moves every border of the CSF
            # into the tissue, would pass for a change of contrast.
            steepness * np.interp(mean, _CSF_EDGE, (0, 1, 0)),
            mean * (bias - bias.mean()),
        ]
    )
    left = difference - mean * bias
    for _ in range(3):
        spread = 1.5 * np.median(np.abs(left)) + 1e-3
        doubt = (left / 2) ** 2 + (_EDGE_DOUBT_VOXELS * steepness) ** 2
        weighted = terms / (1 + doubt / spread**2)
        fit = np.linalg.solve(weighted @ terms.T + 1e-3 * np.eye(len(terms)), weighted @ difference)
        left = difference - fit @ terms
    return fit[: len(KNOTS)].astype(np.float32), fit[len(KNOTS) : -2].astype(np.float32)


@kernel
def _curve(values: Array, heights: Array) -> Array:
    """Linear between the knots, and level beyond them."""
    flat, result = values.reshape(-1), np.empty(values.size, np.float32)
    for n in range(len(flat)):
        position = min(max(flat[n] / KNOTS[1], np.float32(0)), np.float32(len(KNOTS) - 1.001))
        knot = np.uintp(position)
        rise = heights[knot + np.uintp(1)] - heights[knot]
        result[n] = heights[knot] + (position - np.float32(knot)) * rise
    return result.reshape(values.shape)


@kernel
def _derivatives(image: Array, voxels: Array) -> Array:
    """The gradient, and then the change of the image with each entry of a blur's covariance."""
    _, ny, nz = image.shape
    f, x, y, z = image.reshape(-1), np.uintp(ny * nz), np.uintp(nz), np.uintp(1)
    half, quarter = np.float32(0.5), np.float32(0.25)
    result = np.empty((9, *voxels.shape), np.float32)
    for voxel in range(8):
        for n in range(voxels.shape[1]):
            p = np.uintp(voxels[voxel, n])
            for axis, (a, b) in enumerate(((x, y), (y, z), (z, x))):
                result[axis, voxel, n] = half * (f[p + a] - f[p - a])
                result[3 + axis, voxel, n] = half * (f[p + a] + f[p - a]) - f[p]
                mixed = f[p + a + b] - f[p + a - b] - f[p - a + b] + f[p - a - b]
                result[6 + axis, voxel, n] = quarter * mixed
    return result
