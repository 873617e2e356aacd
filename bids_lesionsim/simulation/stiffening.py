"""A warp under which a periventricular lesion bends with the ventricle but keeps its thickness.

To fit a patient's wide ventricles to a healthy brain's, a registration stretches the tissue
beside them severalfold. Here the lesion's departure from a rigid motion is averaged over the
lesion itself, so it is the same right across it, and changes only slowly along it.
"""

import numpy as np

from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.registration.protocol import Alignment
from bids_lesionsim.registration.transforms import Linear, Warp

_NODE_SPACING_MM = 3.0
_STIFFNESS_SIGMA_MM = 7.0
_WALL_SIGMA_MM = 1.0
_VOLUME_STEPS, _VOLUME_SAMPLES = 3, 2000
# Against 1 for a voxel at the ventricle's wall, which the lesion is to stay on.
_WEIGHT_OFF_THE_WALL = 0.1


def stiffened(alignment: Alignment, warped: Mask, csf: Array, in_donor: Mask) -> Warp:
    """`warped` is the lesion as the non-rigid fit has it, and `csf` the host's, on one grid."""
    grid = warped.grid
    host_mm = grid.to_world(np.argwhere(warped.data))
    donor_mm = alignment.nonrigid.map_points(host_mm)
    wetness = gaussian(csf, _WALL_SIGMA_MM / grid.spacing_mm)[warped.data]
    weights = _WEIGHT_OFF_THE_WALL + 4 * wetness * (1 - wetness)
    nodes = _respaced(grid, _NODE_SPACING_MM)

    def thinned(factor: float) -> Warp:
        linear = Linear(alignment.rigid.matrix @ np.diag([factor] * 3 + [1]))
        departures_mm = linear.inverse().map_points(donor_mm) - host_mm
        return Warp(linear, _local_means(departures_mm, weights, host_mm, nodes), nodes)

    # Along its length the lesion scales with the host's brain, so its thickness keeps the load.
    sparse = _respaced(grid, np.cbrt(in_donor.volume_mm3 / _VOLUME_SAMPLES).clip(1))
    factor = 1.0
    warp = thinned(factor)
    for _ in range(_VOLUME_STEPS):
        growth = warp.pull(in_donor, sparse).volume_mm3 / in_donor.volume_mm3
        if growth < 1.02:
            break
        factor *= growth**0.7
        warp = thinned(factor)
    return warp


def _respaced(grid: Grid, spacing_mm: float) -> Grid:
    steps = spacing_mm / grid.spacing_mm
    x, y, z = (np.ceil(grid.shape / steps).astype(int) + 1).tolist()
    return Grid((x, y, z), grid.affine @ np.diag([*steps, 1]))


def _local_means(vectors: Array, weights: Array, points_mm: Array, nodes: Grid) -> Array:
    """Weighted means of the vectors near each node; far from all of them, their overall mean."""
    nearest = np.ravel_multi_index(np.rint(nodes.to_voxels(points_mm)).astype(int).T, nodes.shape)
    sums = np.stack(
        [
            np.bincount(nearest, weights * column, np.prod(nodes.shape)).reshape(nodes.shape)
            for column in (*vectors.T, 1)
        ]
    )
    sigma = _STIFFNESS_SIGMA_MM / _NODE_SPACING_MM
    near = gaussian(sums, sigma) + 0.02 * gaussian(sums, 2 * sigma)
    near += 1e-6 * sums.mean(axis=(1, 2, 3), keepdims=True)
    return near[:3] / near[3]
