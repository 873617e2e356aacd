"""Moves the model's outline to where a head's brain ends: the fall into the dark gap around it."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from bids_lesionsim.anatomy.brain_model import HeadModel, blur, sample_in_view
from bids_lesionsim.imaging.grid import Array, map_points
from bids_lesionsim.imaging.volume import Image

# Each pass has a reach along the normals, and a width over which neighbours share their evidence.
_PASSES_MM = ((7.0, 10.0), (4.0, 6.0), (3.0, 4.0))
_STEP_MM = 1.0
_CLEAR_GAP = 0.3
_MARGIN_MM = 0.5  # A little CSF does no harm, and lost cortex does.


def fit_outline(head: Image, model: HeadModel, matrix: Array) -> Image:
    """The distance to the head's own outline, negative inside, on the model's grid."""
    distance = model.distance_mm
    points_mm, normals = outline_points(distance)
    tree = KDTree(points_mm)
    shifts_mm = np.zeros(len(points_mm))
    for reach_mm, width_mm in _PASSES_MM:
        share = neighbour_weights(tree, width_mm)
        along_mm = np.arange(-reach_mm - 4, reach_mm + 2, _STEP_MM)
        rays_mm = points_mm[:, None] + (shifts_mm[:, None] + along_mm)[..., None] * normals[:, None]
        profiles = sample_in_view(head, map_points(matrix, rays_mm))
        seen = np.isfinite(profiles.sum(axis=1))
        # Averaged with its neighbours, a ray shows the skull and no longer a single sulcus.
        edge_steps, clarity = _steepest_fall(share @ np.where(seen[:, None], profiles, 0))
        moves_mm = along_mm[0] + edge_steps * _STEP_MM
        clarity *= seen
        shifts_mm += share @ (clarity * moves_mm) / (share @ clarity + 0.1)
    near = np.abs(distance.data) < 16
    shift = np.zeros(distance.grid.shape)
    shift[near] = (
        _MARGIN_MM + shifts_mm[tree.query(distance.grid.to_world(np.argwhere(near)), eps=0.3)[1]]
    )
    return distance.with_data(distance.data - blur(distance.with_data(shift), 2.0).data)


def outline_points(distance_mm: Image) -> tuple[Array, Array]:
    """Points about 4 mm apart on the outline, and their outward normals."""
    grid = distance_mm.grid
    voxels = np.argwhere(np.abs(distance_mm.data) < grid.spacing_mm[0] / 2)
    voxels = voxels[voxels.sum(axis=1) % 2 == 0]
    at = tuple(voxels.T)
    normals = np.column_stack([axis[at] for axis in np.gradient(blur(distance_mm, 3.0).data)])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return grid.to_world(voxels) - distance_mm.data[at][:, None] * normals, normals


def neighbour_weights(tree: KDTree, sigma_mm: float) -> sparse.csr_array:
    """A matrix that takes a Gaussian mean over the outline."""
    pairs = tree.sparse_distance_matrix(tree, 2 * sigma_mm, output_type="ndarray")
    weights = np.exp(-0.5 * (pairs["v"] / sigma_mm) ** 2)
    weights /= np.bincount(pairs["i"], weights)[pairs["i"]]
    return sparse.csr_array((weights, (pairs["i"], pairs["j"])))


def _steepest_fall(profiles: Array) -> tuple[Array, Array]:
    """For each outward profile: the step where the brain ends, and how clearly, from 0 to 1."""
    level = profiles[:, :4].mean(axis=1, keepdims=True) + 1e-6
    relative = profiles / level
    darkest = np.minimum.accumulate(relative, axis=1)
    # Once the profile has brightened again it is in marrow or scalp, and later falls do not count.
    beyond = np.maximum.accumulate((relative > darkest + 0.15) & (darkest < 0.8), axis=1)
    floor = np.where(beyond, 1, darkest).min(axis=1)
    # The high power picks the steepest fall, yet moves smoothly when two are nearly equal.
    falls = (-np.diff(darkest, axis=1) * ~beyond[:, 1:]) ** 5 + 1e-12
    steps = falls @ (np.arange(falls.shape[1]) + 0.5) / falls.sum(axis=1)
    return steps, np.clip((1 - floor) / _CLEAR_GAP, 0, 1) ** 2
