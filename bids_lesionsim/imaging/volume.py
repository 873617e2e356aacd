"""Voxels on a grid. The type says what they mean, and so how they are interpolated."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from bids_lesionsim.imaging.grid import Array, Box, Grid

LARGEST_LABEL = 65535


@dataclass(frozen=True, eq=False)
class Volume:
    """`data` is C-contiguous and of the class's `dtype`. It is shared, so never change it."""

    dtype: ClassVar[type[Any]]

    data: Array
    grid: Grid

    def __post_init__(self) -> None:
        if self.data.shape != self.grid.shape:
            raise ValueError(f"data of shape {self.data.shape} on a grid of {self.grid.shape}")
        object.__setattr__(self, "data", np.ascontiguousarray(self.data, dtype=self.dtype))

    def with_data(self, data: Array) -> Self:
        return type(self)(data, self.grid)

    def crop(self, box: Box) -> Self:
        return type(self)(self.data[box], self.grid.crop(box))

    def uncrop(self, box: Box, grid: Grid) -> Self:
        """Undo `crop`: place these voxels in `box` of `grid`, with zeros around them."""
        data = np.zeros(grid.shape, self.dtype)
        data[box] = self.data
        return type(self)(data, grid)


class Image(Volume):
    """Finite intensities or weights."""

    dtype = np.float32


class Labels(Volume):
    """One class for each voxel, from 1 to 65,535; 0 is the background."""

    dtype = np.uint16

    def __post_init__(self) -> None:
        given = self.data
        # A cast would wrap or round such a value into another structure's.
        with np.errstate(invalid="ignore"):
            super().__post_init__()
        if not np.can_cast(given.dtype, self.dtype) and not np.array_equal(given, self.data):
            raise ValueError(f"labels must be whole numbers from 0 to {LARGEST_LABEL}")


class Mask(Volume):
    dtype = np.bool_

    @property
    def volume_mm3(self) -> float:
        return int(np.count_nonzero(self.data)) * self.grid.voxel_mm3
