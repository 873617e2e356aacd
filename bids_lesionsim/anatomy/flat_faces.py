"""Finds where a brain ends in a flat face, as it does where a field of view has cut it."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from bids_lesionsim.anatomy.brain_model import upright_grid
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.resample import corners_mm, resample
from bids_lesionsim.imaging.volume import Image, Mask

_SLAB_MM = 3.0
# The area of a face that may be the spinal cord's: the outermost slab at any angle, and one slice.
_WIDEST_CORD_MM2, _WIDEST_CORD_SLICE_MM2 = 800.0, 450.0
# A whole brain's outermost slab has 0.26 to 0.38 of the area of its third.
_FLATTEST_DOME = 0.42
_TRIED_FACES = 30


def flat_faces(brain: Image) -> list[Array]:
    """Planes at any angle, each an outward normal and an offset in the world. `brain` is 0 to 1."""
    view_mm = corners_mm(brain.grid)
    # Whatever the scan's voxels are, each slab then holds the same number of slices.
    grid = upright_grid(view_mm.min(axis=0), view_mm.max(axis=0), _SLAB_MM / 2)
    rows = resample(brain, grid).data > 0.5
    points_mm = grid.to_world(np.argwhere(rows))
    is_end = ~ndimage.minimum_filter1d(rows, 3, axis=2, mode="constant")[rows]

    def is_flat(plane: Array) -> bool:
        depths_mm = 1e-3 - plane[3] - points_mm @ plane[:3]
        counts, _ = np.histogram(depths_mm[depths_mm < 3 * _SLAB_MM], 3, (0, 3 * _SLAB_MM))
        outer_mm2, _, third_mm2 = counts * grid.voxel_mm3 / _SLAB_MM
        return bool(outer_mm2 > max(_WIDEST_CORD_MM2, _FLATTEST_DOME * third_mm2))

    return list(filter(is_flat, _largest_faces(points_mm[is_end])))


def flat_slices(seen: Mask, *, stripped: bool) -> list[tuple[int, int]]:
    """The axis and index of each slice at which the brain stops short, within it as well."""
    slices, grid = [], seen.grid
    for axis, spacing_mm in enumerate(grid.spacing_mm):
        others = tuple(other for other in range(3) if other != axis)
        areas_mm2 = np.count_nonzero(seen.data, others) * grid.voxel_mm3 / spacing_mm
        depth = int(np.ceil(2 * _SLAB_MM / spacing_mm))
        padded = np.pad(areas_mm2, depth)
        for outward, edge in (-1, 0), (1, -1):
            beyond, deeper = (
                np.roll(padded, -n)[depth:-depth] for n in (outward, -outward * depth)
            )
            flat = (beyond == 0) & (areas_mm2 > np.maximum(_WIDEST_CORD_SLICE_MM2, deeper / 2))
            # A stripped scan's view may be cropped to its brain, and a head's never is.
            flat[edge] |= not stripped and areas_mm2[edge] > 0
            slices += [(axis, index) for index in np.flatnonzero(flat).tolist()]
    return slices


def _largest_faces(points_mm: Array) -> Array:
    """The planes of the convex hull's largest triangles."""
    hull = ConvexHull(points_mm)
    a, b, c = points_mm[hull.simplices.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    return hull.equations[np.argsort(-areas)[:_TRIED_FACES]]
