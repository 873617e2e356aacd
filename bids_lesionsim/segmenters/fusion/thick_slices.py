"""Finds how thick a scan's slices are, and restores the detail that they blurred.

A slice averages the tissue within it, and interpolation between slices blurs it again. What the
slices still hold comes back by Wiener deconvolution, and the rest from the registered atlases.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.volume import Image

# In cycles per voxel: anatomy that any slices keep, and finer anatomy that still outweighs noise.
_COARSE_BAND, _FINE_BANDS = (0.03, 0.07), ((0.11, 0.18), (0.2, 0.3))
_BRIGHTEST = 1.2
# The log of the fine detail that an axis lacks, and the thickness at which scans lack as much.
# Up to the first, axes differ by their anatomy alone.
_THICKNESS_BY_LOSS = ((0.6, 0.8, 1.15, 1.8), (1, 2.2, 3, 4.5))
_SURELY_THICK = 1.8
_ROUGHNESS_PENALTY = 0.03


@dataclass(frozen=True)
class Slices:
    """`thickness` is in voxels of the working grid, along its `axis`; 1 if they are no thicker."""

    axis: int = 0
    thickness: float = 1.0

    @classmethod
    def of(cls, working: Image, stored: Grid) -> "Slices":
        """From the header, or else from the image: thick slices are often stored as thin ones."""
        by_header = stored.spacing_mm / working.grid.spacing_mm
        thickness = by_header if by_header.max() > _SURELY_THICK else _apparent(working.data)
        thickness = np.maximum(thickness, by_header)
        return cls(int(thickness.argmax()), round(max(float(thickness.max()), 1), 1))

    def sharpened(self, data: Array) -> Array:
        return self._along(self._filters(data)[0], data) if self.thickness > 1 else data

    def lost_detail(self, sharp: Array) -> Array:
        """What of a sharp image these slices would lose, even after `sharpened`."""
        return self._along(self._filters(sharp)[1], sharp)

    def _filters(self, data: Array) -> tuple[Array, Array]:
        return _wiener_filters(data.shape[self.axis], self.thickness)

    def _along(self, matrix: Array, data: Array) -> Array:
        if self.axis == 0:
            return (matrix @ data.reshape(len(data), -1)).reshape(data.shape)
        return matrix @ data if self.axis == 1 else data @ matrix.T


@lru_cache(maxsize=32)
def _wiener_filters(size: int, thickness: float) -> tuple[Array, Array]:
    """The matrix that sharpens a row of voxels, and the one that gives what stays lost."""
    identity = np.eye(size)
    # A slab's variance is thickness² / 12, and linear interpolation adds twice as much.
    blur = gaussian_filter1d(identity, np.sqrt(thickness**2 - 1) / 2 + 1e-3, axis=0, mode="nearest")
    roughness = np.diff(identity, axis=0)
    penalty = _ROUGHNESS_PENALTY * (thickness - 1) ** 2
    wiener = np.linalg.solve(blur.T @ blur + penalty * roughness.T @ roughness, blur.T)
    return wiener.astype(np.float32), (identity - wiener @ blur).astype(np.float32)


def _apparent(data: Array) -> Array:
    """The thickness that explains how much less fine detail each axis has than the sharpest."""
    middle = data[tuple(slice(size // 6, size - size // 6) for size in data.shape)]
    middle = np.minimum(middle, _BRIGHTEST)
    detail = np.empty(3)
    for axis in range(3):
        rows = np.diff(np.moveaxis(middle, axis, -1)[::3, ::3])
        power = (np.abs(np.fft.rfft(rows * np.hanning(rows.shape[-1]), 256)) ** 2).sum(axis=(0, 1))
        coarse, *fine = (
            np.log(power[round(256 * low) : round(256 * high)].mean() + 1e-9)
            for low, high in (_COARSE_BAND, *_FINE_BANDS)
        )
        detail[axis] = np.mean(fine) - coarse
    return np.interp(detail.max() - detail, *_THICKNESS_BY_LOSS)
