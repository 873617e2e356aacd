"""Finds how thick a scan's slices are, and restores the detail that they blurred.

A slice averages the tissue within it, and interpolation between slices blurs it again. What the
slices still hold comes back by Wiener deconvolution, and the rest from the registered atlases.
"""

from dataclasses import dataclass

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
_LARGEST_SHEAR = 0.01
# Where the slices' places are known, the model of their blur is close and needs less of a penalty.
_ROUGHNESS_PENALTY, _PENALTY_IF_PLACED = 0.03, 0.005


@dataclass(frozen=True)
class Deconvolution:
    """Matrices that act on each row of voxels along `axis`; none for thin slices."""

    axis: int = 0
    wiener: Array | None = None
    lost: Array | None = None

    def sharpened(self, data: Array) -> Array:
        return data if self.wiener is None else self._along(self.wiener, data)

    def lost_detail(self, sharp: Array) -> Array | float:
        """What of a sharp image the slices would lose, even after `sharpened`."""
        return 0.0 if self.lost is None else self._along(self.lost, sharp)

    def _along(self, matrix: Array, data: Array) -> Array:
        if self.axis == 0:
            return (matrix @ data.reshape(len(data), -1)).reshape(data.shape)
        return matrix @ data if self.axis == 1 else data @ matrix.T


@dataclass(frozen=True)
class Slices:
    """`thickness` is in voxels of the working grid, along its `axis`; 1 if they are no thicker.

    `stored` is their own grid, unless they are sheared or were resampled to thin ones.
    """

    axis: int = 0
    thickness: float = 1.0
    stored: Grid | None = None

    @classmethod
    def of(cls, working: Image, stored: Grid) -> "Slices":
        """From the header, or else from the image: thick slices are often stored as thin ones."""
        by_header = stored.spacing_mm / working.grid.spacing_mm
        placed = by_header.max() > _SURELY_THICK
        thickness = by_header if placed else np.maximum(_apparent(working.data), by_header)
        thickest = round(max(float(thickness.max()), 1), 1)
        # Sheared slices lie askew to the working grid, so each row of voxels would differ.
        axes = stored.affine[:3, :3] / stored.spacing_mm
        placed &= np.allclose(axes.T @ axes, np.eye(3), atol=_LARGEST_SHEAR)
        return cls(int(thickness.argmax()), thickest, stored if placed else None)

    def deconvolution(self, grid: Grid) -> Deconvolution:
        """For images on a part of the working grid."""
        if self.thickness == 1:
            return Deconvolution()
        identity = np.eye(grid.shape[self.axis])
        if self.stored is None:
            # A slab's variance is thickness² / 12, and linear interpolation adds twice as much.
            sigma = np.sqrt(self.thickness**2 - 1) / 2
            blur = gaussian_filter1d(identity, sigma, axis=0, mode="nearest")
        else:
            row = np.outer(np.arange(len(identity)), np.eye(3)[self.axis])
            blur = _sliced_and_interpolated(self.stored.to_voxels(grid.to_world(row))[:, self.axis])
        penalty = _ROUGHNESS_PENALTY if self.stored is None else _PENALTY_IF_PLACED
        roughness = (self.thickness - 1) * np.diff(identity, axis=0)
        wiener = np.linalg.solve(blur.T @ blur + penalty * roughness.T @ roughness, blur.T)
        lost = identity - wiener @ blur
        return Deconvolution(self.axis, wiener.astype(np.float32), lost.astype(np.float32))


def _sliced_and_interpolated(places: Array) -> Array:
    """What slices make of a row of voxels, whose `places` are counted in slices."""
    away = abs(np.arange(np.floor(places[0]), np.ceil(places[-1]) + 1)[:, None] - places)
    # A real slice has soft edges, so this is a Gaussian with a slab's variance.
    profiles = np.exp(-6 * away**2)
    return np.maximum(1 - away, 0).T @ (profiles / profiles.sum(axis=1, keepdims=True))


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
