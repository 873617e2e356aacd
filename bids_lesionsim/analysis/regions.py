"""Structures as sorted lists of voxels, which are quicker to compare than whole volumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure
from bids_lesionsim.imaging.compiled import kernel
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.volume import LARGEST_LABEL, Labels, Mask


@dataclass(frozen=True, eq=False)
class Region:
    """`voxels` and `surface`, those with a face on the outside, are sorted flat indices."""

    grid: Grid
    voxels: Array
    surface: Array

    @property
    def size(self) -> int:
        return len(self.voxels)

    @property
    def volume_mm3(self) -> float:
        return self.size * self.grid.voxel_mm3

    @property
    def points_mm(self) -> Array:
        return self._world(self.voxels)

    def emptied(self) -> "Region":
        return replace(self, voxels=self.voxels[:0], surface=self.surface[:0])

    def shared_with(self, other: "Region") -> int:
        """The number of voxels that both have."""
        if not self.grid.matches(other.grid):
            raise ValueError("regions on different grids cannot be compared")
        return int(_are_among(self.voxels, other.voxels).sum())

    def surface_distances_mm(self, other: "Region") -> Array:
        """From each voxel of this surface to the nearest of the other's."""
        distances_mm = np.zeros(len(self.surface))
        apart = ~_are_among(self.surface, other.surface)
        if apart.any():
            distances_mm[apart] = other._tree.query(self._world(self.surface[apart]))[0]
        return distances_mm

    def gap_mm(self, other: "Region") -> float:
        """The least distance between the two surfaces."""
        points = self._tree.data
        # A few points give a bound, which spares the rest most of their search.
        bound_mm = other._tree.query(points[::50])[0].min()
        return float(
            min(bound_mm, other._tree.query(points, distance_upper_bound=bound_mm)[0].min())
        )

    @cached_property
    def _tree(self) -> KDTree:
        # Each tree answers few questions, so it is built the quick way.
        return KDTree(self._world(self.surface), 32, balanced_tree=False, compact_nodes=False)

    def _world(self, voxels: Array) -> Array:
        return self.grid.to_world(np.column_stack(np.unravel_index(voxels, self.grid.shape)))


def regions_of(
    labels: Labels, structures: Sequence[Structure] = PAPER_STRUCTURES
) -> dict[str, Region]:
    """Those of the structures that have a voxel, by name."""
    labelled = np.flatnonzero(labels.data != 0)
    regions = {}
    for structure in structures:
        is_member = np.zeros(LARGEST_LABEL + 1, np.bool_)
        is_member[list(structure.values)] = True
        voxels, surface = _members(labels.data, labelled, is_member)
        if len(voxels):
            regions[structure.name] = Region(labels.grid, voxels, surface)
    return regions


def region_of(mask: Mask) -> Region | None:
    whole = Structure("mask", (1,), "")
    return regions_of(Labels(mask.data, mask.grid), [whole]).get(whole.name)


@kernel
def _members(labels: Array, labelled: Array, is_member: Array) -> tuple[Array, Array]:
    nx, ny, nz = labels.shape
    flat = labels.reshape(-1)
    voxels = labelled[is_member[flat[labelled]]]
    is_outer = np.empty(len(voxels), np.bool_)
    for n, at in enumerate(voxels):
        i, j, k = at // (ny * nz), at // nz % ny, at % nz
        inner = 0 < i < nx - 1 and 0 < j < ny - 1 and 0 < k < nz - 1
        for step in (1, nz, ny * nz):
            inner = inner and is_member[flat[at - step]] and is_member[flat[at + step]]
        is_outer[n] = not inner
    return voxels, voxels[is_outer]


@kernel
def _are_among(wanted: Array, others: Array) -> Array:
    """`np.isin` for sorted arrays, in one pass."""
    found, m = np.zeros(len(wanted), np.bool_), 0
    for n, value in enumerate(wanted):
        while m < len(others) and others[m] < value:
            m += 1
        found[n] = m < len(others) and others[m] == value
    return found
