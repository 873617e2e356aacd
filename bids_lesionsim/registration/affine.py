"""Affine registration of two brains, by inverse-compositional Gauss-Newton steps."""

from dataclasses import dataclass

import numpy as np

from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Array, map_points
from bids_lesionsim.imaging.resample import sample
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.registration.transforms import Linear
from bids_lesionsim.registration.working import WorkingScan

# Ways in which a 3 x 4 matrix may change.
_AFFINE = np.eye(12).reshape(12, 3, 4)
_TURNS = np.stack([_AFFINE[a] - _AFFINE[b] for a, b in ((9, 6), (2, 8), (4, 1))])
_SIMILARITY = np.stack([*_TURNS, *_AFFINE[3::4], np.eye(3, 4)])

_START_ANGLE = np.radians(35)


@dataclass(frozen=True)
class _Samples:
    """Points of the fixed brain, relative to its centre, and what it shows there."""

    points_mm: Array
    values: Array
    trust: Array
    gradients: Array


def fit_affine(fixed: WorkingScan, moving: WorkingScan) -> Linear:
    """Starts from the brains' centres and sizes, at several tilts, so headers need not agree.

    Give it the coarsest levels of two pyramids.
    """
    fixed_centre, fixed_radius = centre_and_radius_mm(fixed.image)
    moving_centre, moving_radius = centre_and_radius_mm(moving.image)
    starts = []
    for turn in (np.zeros((3, 3)), *_TURNS[:, :, :3], *-_TURNS[:, :, :3]):
        rotation = (
            np.eye(3) + np.sin(_START_ANGLE) * turn + (1 - np.cos(_START_ANGLE)) * turn @ turn
        )
        start = np.eye(4)
        start[:3] = np.column_stack([rotation * moving_radius / fixed_radius, moving_centre])
        starts.append(start)

    samples = _samples(_blurred(fixed, 1.0), fixed_centre, count=2_500)
    blurred = _blurred(moving, 1.0)
    tries = [_descend(samples, blurred, start, _SIMILARITY, steps=12) for start in starts]
    matrix, _ = min(tries, key=lambda attempt: attempt[1])
    return _finished(fixed, moving, matrix, fixed_centre)


def refit_affine(fixed: WorkingScan, moving: WorkingScan, start: Linear) -> Linear:
    """`fit_affine`, from a start that is nearly right."""
    centre_mm, _ = centre_and_radius_mm(fixed.image)
    matrix = start.matrix.copy()
    matrix[:3, 3] = start.map_points(centre_mm)
    return _finished(fixed, moving, matrix, centre_mm)


def _finished(
    fixed: WorkingScan, moving: WorkingScan, matrix: Array, fixed_centre: Array
) -> Linear:
    """`matrix` starts from points relative to the fixed brain's centre."""
    samples = _samples(_blurred(fixed, 0.6), fixed_centre, count=12_000)
    matrix, _ = _descend(samples, _blurred(moving, 0.6), matrix, _AFFINE, steps=16)
    matrix[:3, 3] -= matrix[:3, :3] @ fixed_centre
    return Linear(matrix)


def nearest_rigid(affine: Linear, centre_mm: Array) -> Linear:
    """The affine map less its stretch. Both take `centre_mm` to the same place."""
    left, _, right = np.linalg.svd(affine.matrix[:3, :3])
    matrix = np.eye(4)
    matrix[:3, :3] = left @ right
    matrix[:3, 3] = affine.map_points(centre_mm) - matrix[:3, :3] @ centre_mm
    return Linear(matrix)


def centre_and_radius_mm(image: Image) -> tuple[Array, float]:
    """The centre of mass, and the root mean square distance from it."""
    points = image.grid.to_world(np.argwhere(image.data > 0))
    mass = image.data[image.data > 0]
    centre = np.average(points, axis=0, weights=mass)
    return centre, float(np.sqrt(np.average(((points - centre) ** 2).sum(axis=1), weights=mass)))


def _blurred(scan: WorkingScan, sigma_voxels: float) -> WorkingScan:
    return WorkingScan(scan.image.with_data(gaussian(scan.image.data, sigma_voxels)), scan.trust)


def _samples(scan: WorkingScan, centre_mm: Array, count: int) -> _Samples:
    """Between `count` and a few times as many points, on a lattice."""
    data, grid = scan.image.data, scan.image.grid
    inside = data > 0.02
    stride = max(1, int(np.count_nonzero(inside) / count))
    lattice = np.indices(grid.shape, sparse=True)
    inside &= (lattice[0] + 2 * lattice[1] + 3 * lattice[2]) % stride == 0
    points = grid.to_world(np.argwhere(inside))
    gradients = np.stack([gradient[inside] for gradient in np.gradient(data)], axis=1)
    gradients = gradients @ np.linalg.inv(grid.affine[:3, :3])
    return _Samples(points - centre_mm, data[inside], sample(scan.trust, points), gradients)


def _descend(
    fixed: _Samples, moving: WorkingScan, matrix: Array, freedoms: Array, steps: int
) -> tuple[Array, float]:
    """The improved matrix, and the share of the fixed brain's variance that it leaves."""
    homogeneous = np.column_stack([fixed.points_mm, np.ones(len(fixed.values))])
    by_entry = (fixed.gradients[:, :, None] * homogeneous[:, None, :]).reshape(-1, 12)
    # The last two columns take up a difference of contrast and of brightness.
    jacobian = np.column_stack(
        [by_entry @ freedoms.reshape(-1, 12).T, fixed.values, homogeneous[:, 3]]
    )
    for _ in range(steps):
        points = map_points(matrix, fixed.points_mm)
        seen = sample(moving.image, points)
        weighted = jacobian.T * (fixed.trust * sample(moving.trust, points))
        step = np.linalg.lstsq(weighted @ jacobian, weighted @ seen)[0]
        change = np.eye(4)
        change[:3] += np.tensordot(step[:-2], freedoms, axes=1) / max(step[-2], 0.5)
        matrix = matrix @ np.linalg.inv(change)
    left = np.var(seen - step[-2] * fixed.values) / (np.var(seen) + 1e-12)
    return matrix, float(left) if step[-2] > 0 else np.inf
