"""Non-rigid registration: small composed steps that raise the local correlation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bids_lesionsim.imaging.filters import dilate, gaussian, halve
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.resample import sample
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.registration import cells as kernels
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.registration.working import WorkingScan

_LEAST_VOLUME_RATIO = 0.03


@dataclass(frozen=True)
class Stage:
    """One level of a pyramid. Widths are in cells, so they double from level to level.

    `fluid_sigma` smooths each step, and `elastic_sigma` all that the stage has changed so far.
    `window_sigma` is the reach of the local correlation.
    `brightness_weight` lets plain brightness pull too, which reaches edges that lie too far apart
    for correlation to see both: those of large ventricles. Values above `ceiling` count as equal.
    """

    steps: int
    brightness_weight: float
    ceiling: float = 2.0
    fluid_sigma: float = 1.0
    elastic_sigma: float = 0.45
    gain: float = 1.6
    window_sigma: float = 0.7


def fit_nonrigid(
    fixed: Sequence[WorkingScan], moving: Sequence[WorkingScan], start: Linear
) -> Warp:
    """Register whole brains through their pyramids, from the coarsest level to the finest."""
    warp = Warp.from_linear(start, fixed[-1].trust.grid)
    for depth, level in reversed(list(enumerate(fixed))):
        stage = _stage_for(float(level.image.grid.spacing_mm[0]))
        warp = refine(level, moving[min(depth, len(moving) - 1)], warp, stage, near_brain(level))
    return warp


def _stage_for(spacing_mm: float) -> Stage:
    """Brightness pulls gently: more would drag a donor's lesions over the host's caudate."""
    if spacing_mm < 1.75:
        return Stage(10, 2)
    return Stage(20, 3) if spacing_mm < 3.5 else Stage(30, 6)


def refine(
    fixed: WorkingScan, moving: WorkingScan, start: Warp, stage: Stage, region: Array
) -> Warp:
    """Improve `start` within `region`, a mask of the fixed scan's cells. It never folds."""
    grid, cell_grid = fixed.image.grid, fixed.trust.grid
    initial = in_voxels(start.on_grid(cell_grid), grid)
    matrix = voxel_to_voxel(start.linear, grid, moving.image.grid)
    cells = list_cells(region)
    trust = fixed.trust.data[region]
    if moving.trust.data.min() < 1:
        trust = trust * sample(moving.trust, start.map_points(cell_grid.to_world(cells)))

    image, warped = fixed.image.data, fixed.image.data.copy()
    moments = np.zeros((6, *cell_grid.shape), np.float32)
    forces = np.zeros((4, *cell_grid.shape), np.float32)
    brightness, ceiling, gain = map(
        np.float32, (stage.brightness_weight, stage.ceiling, stage.gain)
    )
    field, change = initial, np.zeros_like(initial)
    for _ in range(stage.steps):
        kernels.warp_cells(moving.image.data, matrix, field, cells, warped)
        kernels.cell_moments(image, warped, cells, trust, moments)
        windows = gaussian(moments, stage.window_sigma)
        kernels.cell_forces(image, warped, cells, trust, windows, brightness, ceiling, forces)
        kernels.advance(field, gaussian(forces, stage.fluid_sigma), cells, gain, change)
        change = gaussian(change, stage.elastic_sigma)
        field = initial + change
    displacement_mm = np.einsum("ab,b...->a...", np.float32(grid.affine[:3, :3]), _unfolded(field))
    return Warp(start.linear, displacement_mm, cell_grid)


def near_brain(scan: WorkingScan) -> Array:
    """The cells in and next to the brain."""
    return dilate(halve(scan.image.data) > 0, 1)


def list_cells(region: Array) -> Array:
    """The indices of a mask's cells, as the kernels take them."""
    return np.ascontiguousarray(np.argwhere(region), np.uint16)


def pull_cells(warp: Warp, moving: Image | Labels, cells: Array, onto: Grid, out: Array) -> None:
    """A quick `Warp.pull` into some cells of `out`, for a warp held on the cells of `onto`."""
    sampler = kernels.warp_cells if isinstance(moving, Image) else kernels.warp_labels
    matrix = voxel_to_voxel(warp.linear, onto, moving.grid)
    sampler(moving.data, matrix, in_voxels(warp, onto), cells, out)


def in_voxels(warp: Warp, grid: Grid) -> Array:
    to_voxels = np.float32(np.linalg.inv(grid.affine[:3, :3]))
    return np.einsum("ab,b...->a...", to_voxels, warp.displacement_mm)


def voxel_to_voxel(linear: Linear, fixed: Grid, moving: Grid) -> Array:
    return (np.linalg.inv(moving.affine) @ linear.matrix @ fixed.affine).astype(np.float32)


def _unfolded(field: Array) -> Array:
    """Smooth the field, ever more widely, wherever it comes near to folding."""
    sigma = 0.7
    while (crushed := kernels.determinants(field) < _LEAST_VOLUME_RATIO).any():
        blend = np.minimum(3 * gaussian(dilate(crushed, round(sigma)), sigma), 1)
        field = field + blend * (gaussian(field, sigma) - field)
        sigma *= 1.2
    return field
