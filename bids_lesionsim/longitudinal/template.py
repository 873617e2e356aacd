"""A person's own template: the steps that bring every visit onto it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bids_lesionsim.imaging.filters import dilate
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.longitudinal.compartments import compartment_shares, elastic_model
from bids_lesionsim.longitudinal.groupwise import Level, Weighting
from bids_lesionsim.longitudinal.identity import check_folds, check_shapes
from bids_lesionsim.longitudinal.space import midway
from bids_lesionsim.longitudinal.visit import SKULL_REACH_MM, PreparedVisit
from bids_lesionsim.registration.cells import determinants
from bids_lesionsim.registration.elastic import ElasticModel
from bids_lesionsim.registration.nonrigid import in_voxels
from bids_lesionsim.registration.transforms import Warp
from bids_lesionsim.registration.working import cell_grid_of

_AFFINE_STEPS, _COARSE_STEPS, _FINE_STEPS = 4, 4, 3
# At first the walls of a much grown ventricle fit badly, and must be followed all the same.
_COARSE, _FINE = Weighting(0.08, tolerance=0.035), Weighting(0.019, tolerance=0.004)
# Folds are compared at about 2 mm. The coarse level of a coarse scan no longer shows them.
_FINEST_FOR_FOLDS_MM = 1.4
# Nearer to the brain, a cell would see the cortex withdraw.
_SKULL_GAP_CELLS = 2


@dataclass(frozen=True)
class Template:
    """`warps` lead from it to each visit. The linear part of each fits the brain as a whole.

    `brain` marks its cells. `skull_sizes` is each visit's log volume of the skull, if all have one.
    """

    level: Level
    model: ElasticModel
    warps: Sequence[Warp]
    brain: Array
    skull_sizes: Array | None

    def jacobians(self, number: int) -> Array:
        """Each cell's volume at a visit, over its volume here, without the linear part."""
        return determinants(in_voxels(self.warps[number], self.level.lattice.grid))


def build_template(visits: Sequence[PreparedVisit]) -> Template:
    names = [visit.name for visit in visits]
    grid, linears = midway(visits)
    coarse_grid = cell_grid_of(grid)
    warps = [Warp.from_linear(linear, cell_grid_of(coarse_grid)) for linear in linears]

    coarse = Level.of(visits, warps, coarse_grid, _brain_cells(visits, warps), _COARSE)
    warps = coarse.fit_affine(warps, _AFFINE_STEPS)
    check_folds(names, coarse, warps)
    warps = coarse.fit_elastic(warps, _model(visits, warps, coarse), _COARSE_STEPS)

    warps = [warp.on_grid(cell_grid_of(grid)) for warp in warps]
    brain = _brain_cells(visits, warps)
    has_skulls = all(visit.has_skull for visit in visits)
    skull_sizes = _skull_sizes(visits, warps, grid, brain) if has_skulls else None
    fine = Level.of(visits, warps, grid, brain, _FINE)
    if grid.spacing_mm[0] > _FINEST_FOR_FOLDS_MM:
        check_folds(names, fine, _linear_parts(warps))
    model = _model(visits, warps, fine)
    warps = fine.fit_elastic(warps, model, _FINE_STEPS)
    check_shapes(names, fine, warps)
    return Template(fine, model, warps, brain, skull_sizes)


def sizes(warps: Sequence[Warp]) -> Array:
    """The log of the volume by which each linear part multiplies."""
    return np.log([np.linalg.det(warp.linear.matrix) for warp in warps])


def _linear_parts(warps: Sequence[Warp]) -> list[Warp]:
    return [Warp.from_linear(warp.linear, warp.grid) for warp in warps]


def _brain_cells(visits: Sequence[PreparedVisit], warps: Sequence[Warp]) -> Array:
    brains = [w.pull(visit.brain, w.grid).data for visit, w in zip(visits, warps, strict=True)]
    return np.any(brains, axis=0)


def _model(visits: Sequence[PreparedVisit], warps: Sequence[Warp], level: Level) -> ElasticModel:
    return elastic_model(compartment_shares(visits, warps, level.lattice), level.lattice)


def _skull_sizes(
    visits: Sequence[PreparedVisit], warps: Sequence[Warp], grid: Grid, brain: Array
) -> Array:
    reach_cells = max(int(SKULL_REACH_MM / (2 * grid.spacing_mm[0])) - 1, _SKULL_GAP_CELLS + 2)
    shell = dilate(brain, reach_cells) & ~dilate(brain, _SKULL_GAP_CELLS - 1)
    linears = _linear_parts(warps)
    level = Level.of(visits, linears, grid, shell, _FINE)
    return sizes(level.fit_affine(linears, _AFFINE_STEPS))
