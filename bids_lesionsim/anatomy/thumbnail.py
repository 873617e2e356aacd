"""A coarse look at a scan, quick enough to check every input before a study begins."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from bids_lesionsim.anatomy.brain import fill_holes
from bids_lesionsim.imaging.grid import Array, Grid

_STEP_MM = 4.0
# A ball this far below the top of a head or a brain holds the ventricles, and no skull.
_DEPTH_MM = 58.0
_RADIUS_MM = 40.0
_BESIDE_VENTRICLES_MM = 25.0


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

    @property
    def bright_tail_ratio(self) -> float:
        """In mid-brain, how far intensities reach above the tissue's for each unit below it.

        The long tail is the ventricles' CSF: dark on T1w, and bright on T2w.
        """
        body = self.grid.to_world(np.argwhere(ndimage.binary_erosion(self.body, iterations=2)))
        if not len(body):
            return 0.0
        height = np.percentile(body[:, 2], 99.9) - _DEPTH_MM
        x, y, _ = body[body[:, 2] > height].mean(axis=0)
        voxels = np.moveaxis(np.indices(self.grid.shape), 0, -1)
        offsets = self.grid.to_world(voxels) - [x, y, height]
        ball = (np.linalg.norm(offsets, axis=-1) < _RADIUS_MM) & (self.values != 0)
        tissue = ball & (np.abs(offsets[..., 0]) > _BESIDE_VENTRICLES_MM)
        if not tissue.any() or self.body[ball].mean() < 0.5:
            return 0.0
        low, high = np.percentile(self.values[ball], [2, 98])
        middle = np.median(self.values[tissue])
        # A few bright voxels in flat tissue are no tail.
        return float((high - middle) / max(middle - low, 0.1 * abs(middle), 1e-30))


def thin_out(data: Array, grid: Grid, step_mm: float = _STEP_MM) -> tuple[Array, Grid]:
    """The voxels that a thumbnail keeps, and their grid."""
    x, y, z = np.maximum(np.rint(step_mm / grid.spacing_mm), 1).astype(int)
    kept = data[::x, ::y, ::z]
    return kept, Grid(kept.shape, grid.affine @ np.diag([x, y, z, 1]))
