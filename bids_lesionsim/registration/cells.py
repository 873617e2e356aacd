"""The compiled steps of non-rigid registration.

A deformation is held once for each cell of 2 x 2 x 2 voxels, in voxels along the grid's axes.
Only sampling and gradients visit single voxels; all smoothing is done on an eighth as many cells.
"""

from typing import Any

import numpy as np

from bids_lesionsim.imaging.compiled import inlined_kernel, kernel
from bids_lesionsim.imaging.grid import Array

# A float32 once compiled: a Python float would make every sum a double.
Scalar = Any
Vector = tuple[Scalar, Scalar, Scalar]

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_QUARTER, _EIGHTH = np.float32(0.25), np.float32(0.125)
_NOISE_VARIANCE = np.float32(0.02**2)
# Added to the stiffness, so that featureless places are moved by their neighbours alone.
_DAMPING = np.float32(0.03)


@kernel
def _cell_axes(field: Array, i: int, j: int, k: int) -> tuple[Vector, Vector, Vector]:
    """Where a step of one voxel along each axis leads: the columns of the Jacobian."""
    _, nx, ny, nz = field.shape
    a, b, c = np.uintp(i), np.uintp(j), np.uintp(k)
    a0, a1 = np.uintp(max(i - 1, 0)), np.uintp(min(i + 1, nx - 1))
    b0, b1 = np.uintp(max(j - 1, 0)), np.uintp(min(j + 1, ny - 1))
    c0, c1 = np.uintp(max(k - 1, 0)), np.uintp(min(k + 1, nz - 1))
    return (
        (
            _QUARTER * (field[0, a1, b, c] - field[0, a0, b, c]) + _ONE,
            _QUARTER * (field[1, a1, b, c] - field[1, a0, b, c]),
            _QUARTER * (field[2, a1, b, c] - field[2, a0, b, c]),
        ),
        (
            _QUARTER * (field[0, a, b1, c] - field[0, a, b0, c]),
            _QUARTER * (field[1, a, b1, c] - field[1, a, b0, c]) + _ONE,
            _QUARTER * (field[2, a, b1, c] - field[2, a, b0, c]),
        ),
        (
            _QUARTER * (field[0, a, b, c1] - field[0, a, b, c0]),
            _QUARTER * (field[1, a, b, c1] - field[1, a, b, c0]),
            _QUARTER * (field[2, a, b, c1] - field[2, a, b, c0]) + _ONE,
        ),
    )


@kernel
def _combine(axes: tuple[Vector, Vector, Vector], x: Scalar, y: Scalar, z: Scalar) -> Vector:
    u, v, w = axes
    return (
        u[0] * x + v[0] * y + w[0] * z,
        u[1] * x + v[1] * y + w[1] * z,
        u[2] * x + v[2] * y + w[2] * z,
    )


@kernel
def _determinant(axes: tuple[Vector, Vector, Vector]) -> Scalar:
    u, v, w = axes
    return (
        u[0] * (v[1] * w[2] - v[2] * w[1])
        + u[1] * (v[2] * w[0] - v[0] * w[2])
        + u[2] * (v[0] * w[1] - v[1] * w[0])
    )


@kernel
def determinants(field: Array) -> Array:
    """How much each cell's volume grows; at or below 0, the deformation has folded."""
    _, nx, ny, nz = field.shape
    result = np.empty((nx, ny, nz), np.float32)
    for i in range(nx):
        for j in range(ny):
            for k in range(nz):
                result[i, j, k] = _determinant(_cell_axes(field, i, j, k))
    return result


@inlined_kernel
def locate(field: Array, matrix: Array, cells: Array, points: Array) -> None:
    """Where the 8 voxels of each cell lie in the moving image: `points[axis, 8 * cell + voxel]`."""
    m = matrix
    turn = (m[0, 0], m[1, 0], m[2, 0]), (m[0, 1], m[1, 1], m[2, 1]), (m[0, 2], m[1, 2], m[2, 2])
    for n in range(len(cells)):
        i, j, k = cells[n, 0], cells[n, 1], cells[n, 2]
        u, v, w = _cell_axes(field, i, j, k)
        u, v, w = _combine(turn, *u), _combine(turn, *v), _combine(turn, *w)
        centre = _combine(
            turn,
            np.float32(2 * i) + _HALF + field[0, i, j, k],
            np.float32(2 * j) + _HALF + field[1, i, j, k],
            np.float32(2 * k) + _HALF + field[2, i, j, k],
        )
        for voxel in range(8):
            x, y, z = _combine(
                (u, v, w),
                np.float32(voxel >> 2) - _HALF,
                np.float32(voxel >> 1 & 1) - _HALF,
                np.float32(voxel & 1) - _HALF,
            )
            at = np.uintp(8 * n + voxel)
            points[0, at] = centre[0] + m[0, 3] + x
            points[1, at] = centre[1] + m[1, 3] + y
            points[2, at] = centre[2] + m[2, 3] + z


@kernel
def _split(positions: Array, size: int, stride: int, offsets: Array) -> None:
    """Add the whole voxels of `positions` to `offsets`, and leave the fractions in place."""
    last = np.float32(size - 1.001)
    for n in range(len(positions)):
        position = min(max(positions[n], _ZERO), last)
        whole = np.int32(position)
        positions[n] = position - np.float32(whole)
        offsets[n] += whole * np.int32(stride)


@kernel
def warp_cells(moving: Array, matrix: Array, field: Array, cells: Array, warped: Array) -> None:
    """Sample `moving` into the listed cells of `warped`. `matrix` maps voxels to moving voxels."""
    batch = 256
    nx, ny, nz = moving.shape
    flat = moving.reshape(-1)
    x, y, z = np.uintp(ny * nz), np.uintp(nz), np.uintp(1)
    points = np.zeros((3, 8 * batch), np.float32)
    offsets = np.empty(8 * batch, np.uint32)
    for first in range(0, len(cells), batch):
        some = cells[first : first + batch]
        locate(field, matrix, some, points)
        offsets[:] = 0
        _split(points[0], nx, ny * nz, offsets)
        _split(points[1], ny, nz, offsets)
        _split(points[2], nz, 1, offsets)
        for n in range(len(some)):
            i, j, k = 2 * some[n, 0], 2 * some[n, 1], 2 * some[n, 2]
            for voxel in range(8):
                at = np.uintp(8 * n + voxel)
                p, fx, fy, fz = offsets[at], points[0, at], points[1, at], points[2, at]
                a = flat[p] + fx * (flat[p + x] - flat[p])
                b = flat[p + z] + fx * (flat[p + x + z] - flat[p + z])
                c = flat[p + y] + fx * (flat[p + x + y] - flat[p + y])
                d = flat[p + y + z] + fx * (flat[p + x + y + z] - flat[p + y + z])
                a, b = a + fy * (c - a), b + fy * (d - b)
                warped[_voxel_of(i, j, k, voxel)] = a + fz * (b - a)


@kernel
def warp_labels(moving: Array, matrix: Array, field: Array, cells: Array, warped: Array) -> None:
    """`warp_cells`, by nearest neighbour."""
    nx, ny, nz = moving.shape
    points = np.empty((3, 8 * len(cells)), np.float32)
    locate(field, matrix, cells, points)
    for n in range(len(cells)):
        i, j, k = 2 * cells[n, 0], 2 * cells[n, 1], 2 * cells[n, 2]
        for voxel in range(8):
            at = 8 * n + voxel
            x, y, z = points[0, at] + _HALF, points[1, at] + _HALF, points[2, at] + _HALF
            if 0 <= x < nx and 0 <= y < ny and 0 <= z < nz:
                warped[_voxel_of(i, j, k, voxel)] = moving[np.uintp(x), np.uintp(y), np.uintp(z)]


@kernel
def _voxel_of(i: int, j: int, k: int, voxel: int) -> tuple[np.uintp, np.uintp, np.uintp]:
    return np.uintp(i + (voxel >> 2)), np.uintp(j + (voxel >> 1 & 1)), np.uintp(k + (voxel & 1))


@kernel
def cell_moments(fixed: Array, warped: Array, cells: Array, trust: Array, sums: Array) -> None:
    """Each cell's mean of 1, f, m, ff, mm and fm, times its trust."""
    for n in range(len(cells)):
        i, j, k = cells[n, 0], cells[n, 1], cells[n, 2]
        sf = sm = sff = smm = sfm = _ZERO
        for voxel in range(8):
            at = _voxel_of(2 * i, 2 * j, 2 * k, voxel)
            f, m = fixed[at], warped[at]
            sf, sm, sff, smm, sfm = sf + f, sm + m, sff + f * f, smm + m * m, sfm + f * m
        weight = _EIGHTH * trust[n]
        sums[0, i, j, k] = trust[n]
        sums[1, i, j, k], sums[2, i, j, k] = weight * sf, weight * sm
        sums[3, i, j, k], sums[4, i, j, k] = weight * sff, weight * smm
        sums[5, i, j, k] = weight * sfm


@kernel
def cell_forces(
    fixed: Array,
    warped: Array,
    cells: Array,
    trust: Array,
    windows: Array,
    brightness_weight: Scalar,
    ceiling: Scalar,
    forces: Array,
) -> None:
    """Each cell's pull along the three axes, and fourth, the stiffness that divides it.

    They are the two sides of a Gauss-Newton step on the squared difference of the locally
    standardised images, plus `brightness_weight` times that of the images cut off at `ceiling`.
    """
    nx, ny, nz = fixed.shape
    f, m = fixed.reshape(-1), warped.reshape(-1)
    x, y, z = np.uintp(ny * nz), np.uintp(nz), np.uintp(1)
    for n in range(len(cells)):
        i, j, k = cells[n, 0], cells[n, 1], cells[n, 2]
        if min(i, j, k) == 0 or 2 * i + 2 == nx or 2 * j + 2 == ny or 2 * k + 2 == nz:
            continue
        share = _ONE / (windows[0, i, j, k] + np.float32(1e-6))
        mean_f, mean_m = windows[1, i, j, k] * share, windows[2, i, j, k] * share
        spread_f = np.sqrt(max(windows[3, i, j, k] * share - mean_f**2, _ZERO) + _NOISE_VARIANCE)
        spread_m = np.sqrt(max(windows[4, i, j, k] * share - mean_m**2, _ZERO) + _NOISE_VARIANCE)
        covariance = windows[5, i, j, k] * share - mean_f * mean_m
        # Windows that do not look alike have nothing to say about where they belong.
        likeness = max(covariance / (spread_f * spread_m), _ZERO)
        scale = _ONE / (_HALF * (spread_f + spread_m))
        gain_f, gain_m = likeness * scale / spread_f, likeness * scale / spread_m
        offset = gain_f * mean_f - gain_m * mean_m
        pull_x = pull_y = pull_z = steepness = _ZERO
        for voxel in range(8):
            a, b, c = _voxel_of(2 * i, 2 * j, 2 * k, voxel)
            p = a * x + b * y + c
            gx = f[p + x] - f[p - x] + m[p + x] - m[p - x]
            gy = f[p + y] - f[p - y] + m[p + y] - m[p - y]
            gz = f[p + z] - f[p - z] + m[p + z] - m[p - z]
            miss = gain_f * f[p] - gain_m * m[p] - offset
            miss += brightness_weight * (min(f[p], ceiling) - min(m[p], ceiling))
            pull_x, pull_y, pull_z = pull_x + miss * gx, pull_y + miss * gy, pull_z + miss * gz
            steepness += gx * gx + gy * gy + gz * gz
        weight = _EIGHTH * _QUARTER * trust[n]
        forces[0, i, j, k], forces[1, i, j, k] = weight * pull_x, weight * pull_y
        forces[2, i, j, k] = weight * pull_z
        forces[3, i, j, k] = weight * _QUARTER * steepness * (scale * scale + brightness_weight)


@kernel
def advance(field: Array, forces: Array, cells: Array, gain: Scalar, change: Array) -> None:
    """Add to `change` what one step, composed with `field`, adds to it. No step exceeds a voxel."""
    for n in range(len(cells)):
        i, j, k = cells[n, 0], cells[n, 1], cells[n, 2]
        ease = gain / (forces[3, i, j, k] + _DAMPING)
        x, y, z = ease * forces[0, i, j, k], ease * forces[1, i, j, k], ease * forces[2, i, j, k]
        limit = _ONE / np.sqrt(_ONE + x * x + y * y + z * z)
        x, y, z = _combine(_cell_axes(field, i, j, k), limit * x, limit * y, limit * z)
        change[0, i, j, k] += x
        change[1, i, j, k] += y
        change[2, i, j, k] += z
