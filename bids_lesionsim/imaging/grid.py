"""Where voxels lie in the world (RAS, mm)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, int, int]
Box = tuple[slice, slice, slice]

# NIfTI's code for the scanner's own coordinates.
SCANNER_SPACE = 1


@dataclass(frozen=True, eq=False)
class Storage:
    """How a file laid its grid out, so that outputs can be laid out the same way."""

    affine: Array
    space_code: int


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice of voxels. `affine` maps voxel indices to the world.

    A grid read from a file has its axes nearest to R, A, S, whatever the file's order was.
    """

    shape: Shape
    affine: Array
    storage: Storage | None = None

    @property
    def spacing_mm(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @cached_property
    def voxel_mm3(self) -> float:
        x, y, z = self.affine[:3, :3]
        return abs(float(x @ np.cross(y, z)))

    def to_world(self, indices: ArrayLike) -> Array:
        """World positions of voxel indices, shape (..., 3)."""
        return map_points(self.affine, indices)

    def to_voxels(self, points_mm: ArrayLike) -> Array:
        """Fractional voxel indices of world positions, shape (..., 3)."""
        return map_points(np.linalg.inv(self.affine), points_mm)

    def matches(self, other: "Grid") -> bool:
        """The same voxels in the same places, to the precision that headers have."""
        tolerance = 1e-3 + 1e-5 * np.abs(other.affine)
        return self.shape == other.shape and bool(
            (np.abs(self.affine - other.affine) <= tolerance).all()
        )

    def squared(self) -> "Grid":
        """The same voxels, of the same volume, along the world's axes: no tilt and no shear."""
        steps_mm = np.abs(np.diag(np.linalg.qr(self.affine[:3, :3]).R))
        # Rounded to a header's precision, so that a tilt leaves no trace in the last digits.
        return Grid(self.shape, np.diag([*steps_mm.round(5), 1.0]))

    def crop(self, box: Box) -> "Grid":
        x, y, z = (range(size)[part] for size, part in zip(self.shape, box, strict=True))
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world([x.start, y.start, z.start])
        return Grid((len(x), len(y), len(z)), affine)

    def box_around(self, mask: Array, margin_mm: float = 0.0) -> Box:
        """The smallest box that holds a non-empty mask, widened as far as the grid allows."""
        across_z = np.asarray(mask.any(axis=2))
        profiles = across_z.any(axis=1), across_z.any(axis=0), mask.any(axis=(0, 1))
        margins = np.ceil(margin_mm / self.spacing_mm - 1e-6).astype(int).tolist()
        x, y, z = (
            slice(max(int(used[0]) - margin, 0), min(int(used[-1]) + 1 + margin, size))
            for used, margin, size in zip(
                map(np.flatnonzero, profiles), margins, self.shape, strict=True
            )
        )
        return x, y, z


def box_between(first: ArrayLike, stop: ArrayLike) -> Box:
    """From one voxel's indices up to, but without, another's. Fractions are cut off."""
    x, y, z = map(slice, *np.array([first, stop], int).tolist())
    return x, y, z


def map_points(matrix: Array, points: ArrayLike) -> Array:
    """Apply a 4 x 4 matrix to points of shape (..., 3)."""
    return np.asarray(points, dtype=np.float64) @ matrix[:3, :3].T + matrix[:3, 3]
