"""The space midway between a person's visits, and the cells in it that are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import expm, logm

from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.resample import corners_mm
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.longitudinal.visit import SKULL_REACH_MM, PreparedVisit
from bids_lesionsim.registration.affine import fit_affine
from bids_lesionsim.registration.nonrigid import list_cells
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.transforms import Linear
from bids_lesionsim.registration.working import cell_grid_of, working_scan, working_spacing_mm

_AFFINE_SPACING_MM = 4.0
_BLOCK_VOXELS = 8


@dataclass(frozen=True)
class Lattice:
    """The cells of `region`. Values at their voxels are kept in arrays of shape (8, cells)."""

    grid: Grid
    region: Array

    @cached_property
    def cell_grid(self) -> Grid:
        return cell_grid_of(self.grid)

    @cached_property
    def cells(self) -> Array:
        return list_cells(self.region)

    @cached_property
    def voxels(self) -> Array:
        """Indices into the flattened grid."""
        _, ny, nz = self.grid.shape
        strides = np.array([ny * nz, nz, 1])
        return (np.argwhere(np.ones((2, 2, 2))) @ strides)[:, None] + self.cells @ (2 * strides)

    def volume(self, values: Array) -> Image:
        """The values in their places, with zeros around them."""
        data = np.zeros(self.grid.shape, np.float32)
        data.reshape(-1)[self.voxels] = values
        return Image(data, self.grid)

    def cell_volume(self, values: Array) -> Array:
        """`volume` for values of shape (..., cells)."""
        data = np.zeros((*values.shape[:-1], self.region.size), np.float32)
        data[..., self._places] = values
        return data.reshape(*values.shape[:-1], *self.region.shape)

    def listed(self, cell_volume: Array) -> Array:
        """The inverse of `cell_volume`."""
        return cell_volume.reshape(*cell_volume.shape[:-3], -1).take(self._places, axis=-1)

    def smoothed(self, values: Array, sigma_cells: float) -> Array:
        return self.listed(gaussian(self.cell_volume(values), sigma_cells))

    @cached_property
    def _places(self) -> Array:
        return np.flatnonzero(self.region)


def midway(visits: Sequence[PreparedVisit]) -> tuple[Grid, list[Linear]]:
    """A grid over the head at its mean position and size, and the map from it to each visit."""
    spacing_mm = max(working_spacing_mm(visit.image.grid) for visit in visits)
    first, *others = (
        working_scan(RegistrationInput(v.image, v.brain), max(spacing_mm, _AFFINE_SPACING_MM))
        for v in visits
    )
    matrices = [np.eye(4), *(fit_affine(first, other).matrix for other in others)]
    to_first = expm(-np.mean([logm(matrix).real for matrix in matrices], axis=0))
    linears = [Linear(matrix @ to_first) for matrix in matrices]

    reach_mm = np.concatenate(
        [
            linear.inverse().map_points(corners_mm(_brain_box(visit)))
            for visit, linear in zip(visits, linears, strict=True)
        ]
    )
    margin_mm = SKULL_REACH_MM + 4 * spacing_mm
    # Whole blocks from the origin, so that a slightly other brain mask leaves the cells in place.
    block_mm = _BLOCK_VOXELS * spacing_mm
    first_block = np.floor((reach_mm.min(axis=0) - margin_mm) / block_mm)
    blocks = np.ceil((reach_mm.max(axis=0) + margin_mm) / block_mm) - first_block
    affine = np.diag([spacing_mm] * 3 + [1.0])
    affine[:3, 3] = first_block * block_mm
    x, y, z = (int(count) * _BLOCK_VOXELS for count in blocks)
    return Grid((x, y, z), affine), linears


def _brain_box(visit: PreparedVisit) -> Grid:
    return visit.brain.grid.crop(visit.brain.grid.box_around(visit.brain.data))
