"""Smooth deformations that change volumes by a known amount."""

import numpy as np
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.registration.transforms import Linear, Warp


def swelling(growth: Array, grid: Grid) -> Warp:
    """A warp whose `pull` changes each voxel's volume by the small fraction `growth`.

    It is the gradient of a potential, so tissue elsewhere gives way and keeps its volume.
    """
    x, y, z = grid.shape
    frequencies = np.fft.fftfreq(x), np.fft.fftfreq(y), np.fft.rfftfreq(z)
    waves = np.ix_(*((2 * np.pi * along).astype(np.float32) for along in frequencies))
    squared = sum(wave**2 for wave in waves) + np.float32(1e-12)
    potential = np.fft.rfftn(gaussian(growth, 0.6)) / squared
    voxels = np.stack([np.fft.irfftn(1j * w * potential, grid.shape, (0, 1, 2)) for w in waves])
    displacement_mm = np.einsum("ab,b...->a...", np.float32(grid.affine[:3, :3]), voxels)
    return Warp(Linear(np.eye(4)), displacement_mm, grid)


def growing(log_growth: Image, yielding: Array, steps: int) -> Warp:
    """A warp for large changes of volume, in small steps. The `yielding` voxels make room."""
    grid = log_growth.grid
    warp = Warp.from_linear(Linear(np.eye(4)), grid)
    for _ in range(steps):
        growth = warp.pull(log_growth, grid).data / steps
        warp = swelling(growth - yielding * growth.sum() / yielding.sum(), grid).then(warp)
    return warp


def turning(rotation: Rotation, grid: Grid) -> Linear:
    """A rotation about the middle of a grid."""
    centre_mm = grid.to_world(np.divide(grid.shape, 2))
    return Linear(from_matvec(rotation.as_matrix(), centre_mm - rotation.apply(centre_mm)))


def volume_ratio(warp: Warp) -> Array:
    """The volume of each voxel of the warp's grid after `pull`, over its volume before."""
    to_voxels = np.linalg.inv(warp.grid.affine[:3, :3])
    steps = np.einsum("ab,b...->a...", to_voxels, warp.displacement_mm)
    jacobian = np.moveaxis(np.array([np.gradient(step) for step in steps]), (0, 1), (-2, -1))
    return 1 / np.linalg.det(np.eye(3) + jacobian) / np.linalg.det(warp.linear.matrix)
