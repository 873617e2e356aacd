"""Structures as sorted lists of voxels, which are quicker to compare than whole volumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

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
        return int(_are_among(self.voxels, other.voxels).sum())

    def surface_distances_mm(self, other: "Region") -> Array:
        """From each voxel of this surface to the nearest of the other's."""
        steps, lengths_mm = _nearest_steps(self.grid)
        distances_mm = _within_steps(
            self.surface, other.surface, self.grid.shape, steps, lengths_mm
        )
        if (apart := distances_mm < 0).any():
            distances_mm[apart] = other.tree.query(self._world(self.surface[apart]))[0]
        return distances_mm

    @cached_property
    def tree(self) -> KDTree:
        # Each tree answers few questions, so it is built the quick way.
        return KDTree(self._world(self.surface), 32, balanced_tree=False, compact_nodes=False)

    def _world(self, voxels: Array) -> Array:
        return self.grid.to_world(np.column_stack(np.unravel_index(voxels, self.grid.shape)))


# A case's methods all ask for the same gaps.
@lru_cache(maxsize=128)
def gap_mm(region: Region, other: Region) -> float:
    """The least distance between the two surfaces."""
    points = region.tree.data
    # A few points give a bound, which spares the rest most of their search.
    bound_mm = other.tree.query(points[::50])[0].min()
    return float(min(bound_mm, other.tree.query(points, distance_upper_bound=bound_mm)[0].min()))


@lru_cache(maxsize=8)
def _nearest_steps(grid: Grid) -> tuple[Array, Array]:
    """Steps to nearby voxels and their lengths, shortest first. No step left out is shorter."""
    steps = np.argwhere(np.ones((7, 7, 7))) - 3
    lengths_mm = np.linalg.norm(steps @ grid.affine[:3, :3].T, axis=1)
    order = np.argsort(lengths_mm, kind="stable")
    order = order[lengths_mm[order] < lengths_mm[np.abs(steps).max(axis=1) == 3].min()]
    return steps[order], lengths_mm[order]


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
def _within_steps(
    sources: Array, targets: Array, shape: tuple[int, int, int], steps: Array, lengths_mm: Array
) -> Array:
    """The length of the first step that takes each source to a target, or -1 if none does."""
    nx, ny, nz = shape
    distances_mm = np.where(_are_among(sources, targets), 0.0, -1.0)
    for n in np.flatnonzero(distances_mm):
        i, j, k = sources[n] // (ny * nz), sources[n] // nz % ny, sources[n] % nz
        for m in range(len(steps)):
            x, y, z = i + steps[m, 0], j + steps[m, 1], k + steps[m, 2]
            if 0 <= x < nx and 0 <= y < ny and 0 <= z < nz:
                at = (x * ny + y) * nz + z
                if targets[min(np.searchsorted(targets, at), len(targets) - 1)] == at:
                    distances_mm[n] = lengths_mm[m]
                    break
    return distances_mm


@kernel
def _are_among(wanted: Array, others: Array) -> Array:
    """`np.isin` for sorted arrays, in one pass."""
    found, m = np.zeros(len(wanted), np.bool_), 0
    for n, value in enumerate(wanted):
        while m < len(others) and others[m] < value:
            m += 1
        found[n] = m < len(others) and others[m] == value
    return found
