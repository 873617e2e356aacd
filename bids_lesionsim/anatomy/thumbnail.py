"""A coarse look at a scan, quick enough to check every input before a study begins."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from bids_lesionsim.anatomy.brain import fill_holes
from bids_lesionsim.imaging.grid import Array, Grid

_STEP_MM = 4.0


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """Every few voxels of a scan. `body` is the head, or the brain if it is stripped."""

    values: Array
    body: Array
    grid: Grid

    @classmethod
    def at(cls, data: Array, grid: Grid) -> Self:
        values, coarse = thin_out(data, grid)
        values = values.astype(np.float32)
        signal = np.abs(values - np.median(values[np.ix_([0, -1], [0, -1], [0, -1])]))
        bright = np.percentile(signal[signal > 0], 98) if signal.any() else 0
        # Smoothed, so that noise in the air falls below the threshold and thin bone rises above.
        body = ndimage.uniform_filter(signal, 3) > 0.12 * bright
        return cls(values, fill_holes(body), coarse)

    def share_inside(self, points_mm: Array) -> float:
        """The fraction of these points that lie in the body."""
        body = self.body.view(np.uint8)
        indices = self.grid.to_voxels(points_mm).T
        return float(ndimage.map_coordinates(body, indices, order=0, mode="grid-constant").mean())


def thin_out(data: Array, grid: Grid, step_mm: float = _STEP_MM) -> tuple[Array, Grid]:
    """The voxels that a thumbnail keeps, and their grid."""
    x, y, z = np.maximum(np.rint(step_mm / grid.spacing_mm), 1).astype(int)
    kept = data[::x, ::y, ::z]
    return kept, Grid(kept.shape, grid.affine @ np.diag([x, y, z, 1]))
