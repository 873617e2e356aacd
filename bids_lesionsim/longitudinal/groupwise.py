"""Registers each visit to the mean of the others, until all agree.

No visit is the reference, each is interpolated once, and the work grows with their number.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import expm

from bids_lesionsim.imaging.filters import dilate
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.longitudinal.matching import Comparison, compare
from bids_lesionsim.longitudinal.space import Lattice
from bids_lesionsim.longitudinal.visit import PreparedVisit
from bids_lesionsim.registration.elastic import ElasticModel, NormalEquations
from bids_lesionsim.registration.nonrigid import in_voxels, voxel_to_voxel
from bids_lesionsim.registration.smooth_sampling import prefiltered, sample_cells
from bids_lesionsim.registration.transforms import Linear, Warp

_BLUR_VOXELS = 0.65
_SOLVER_STEPS = 20
_LESION_MARGIN_VOXELS = 2
# Where noise seems to move an edge this far, following the images closely does more harm than good.
_POOR_NOISE_VOXELS = 0.25


@dataclass(frozen=True)
class Weighting:
    """How much the images count against the membrane.

    A larger `weight` finds more of a real change, and more noise. Differences of intensity up to
    `tolerance` are never taken for outliers.
    """

    weight: float
    tolerance: float

    def of_cells(self, found: Comparison, trust: Array) -> Array:
        """Relative to the scans' own contrast, or a flat scan would show less atrophy.

        What fits far worse than the rest, as an unmarked lesion or a vessel, counts little.
        """
        some = np.flatnonzero(trust)[::11]
        if not len(some):
            return trust
        noise = np.median(found.variance[some])
        steepness = (found.gradient[:, 0, some] ** 2).sum(axis=0).mean() + 1e-9
        weight = self.weight / steepness / (1 + (noise / steepness / _POOR_NOISE_VOXELS**2) ** 2)
        return np.float32(weight) * trust / (1 + found.variance / (2 * (noise + self.tolerance**2)))


@dataclass(frozen=True)
class Level:
    """The visits at one resolution. `shown` and `trust` are of shape (visits, cells).

    A visit is compared in the cells that it and another show, and where none has a lesion.
    """

    lattice: Lattice
    images: Sequence[Image]
    shown: Array
    trust: Array
    weighting: Weighting

    @classmethod
    def of(
        cls,
        visits: Sequence[PreparedVisit],
        warps: Sequence[Warp],
        grid: Grid,
        wanted: Array,
        weighting: Weighting,
    ) -> "Level":
        """`wanted` is a mask of the grid's cells."""
        lattice = Lattice(grid, np.pad(dilate(wanted, 2)[1:-1, 1:-1, 1:-1], 1))
        cells = lattice.cell_grid
        shown, clear = [], wanted.copy()
        for visit, warp in zip(visits, warps, strict=True):
            shown.append(lattice.listed(_throughout(visit.acquired, warp, cells)))
            if visit.lesions.data.any():
                near = within(visit.lesions, _LESION_MARGIN_VOXELS * grid.spacing_mm[0])
                clear &= ~warp.pull(near, cells).data
        trust = np.array(shown) & (np.sum(shown, axis=0) > 1) & lattice.listed(clear)
        images = [prefiltered(v.image, _BLUR_VOXELS * grid.spacing_mm[0]) for v in visits]
        return cls(
            lattice, images, np.array(shown, np.float32), trust.astype(np.float32), weighting
        )

    def aligned(self, warps: Sequence[Warp]) -> list[Array]:
        """Each visit's values at the lattice's voxels."""
        grid, cells = self.lattice.grid, self.lattice.cells
        return [
            sample_cells(
                image.data, voxel_to_voxel(w.linear, grid, image.grid), in_voxels(w, grid), cells
            )
            for image, w in zip(self.images, warps, strict=True)
        ]

    def fit_affine(self, warps: Sequence[Warp], steps: int) -> list[Warp]:
        to_world = self.lattice.grid.affine
        points = 2.0 * self.lattice.cells + 0.5
        for _ in range(steps):
            generators = self._steps(warps, lambda equations, _: equations.affine_step(points))
            moves = [to_world @ expm(step) @ np.linalg.inv(to_world) for step in generators]
            warps = [
                replace(warp, linear=Linear(warp.linear.matrix @ move))
                for warp, move in zip(warps, moves, strict=True)
            ]
        return list(warps)

    def fit_elastic(self, warps: Sequence[Warp], model: ElasticModel, steps: int) -> list[Warp]:
        lattice, count = self.lattice, len(warps)
        spacing_mm = np.float32(lattice.grid.spacing_mm[0])
        fields = np.stack([lattice.listed(warp.displacement_mm) for warp in warps]) / spacing_mm

        def step(equations: NormalEquations, number: int) -> Array:
            from_others = fields[number] * (count / (count - 1))
            return model.step(equations, from_others, _SOLVER_STEPS)

        for _ in range(steps):
            fields += self._steps(warps, step)
            warps = [
                replace(warp, displacement_mm=lattice.cell_volume(spacing_mm * field))
                for warp, field in zip(warps, fields, strict=True)
            ]
        return list(warps)

    def comparisons(self, warps: Sequence[Warp]) -> Iterator[Comparison]:
        """Each visit against the mean of the others."""
        aligned = self.aligned(warps)
        # Where no other visit shows anything, the mean must still be defined.
        weights = self.shown + np.float32(1e-2)
        total = sum(weight * values for weight, values in zip(weights, aligned, strict=True))
        support = weights.sum(axis=0)
        for own, weight, trust in zip(aligned, weights, self.trust, strict=True):
            yield compare(own, (total - weight * own) / (support - weight), trust, self.lattice)

    def for_each_visit(
        self, warps: Sequence[Warp], measure: Callable[[Comparison, int], Array]
    ) -> Array:
        """A signed measure of each visit against the others, made relative to the mean of all."""
        count, comparisons = len(warps), self.comparisons(warps)
        if count == 2:
            # The second comparison would be the first with its sign changed.
            found = np.stack([first := measure(next(comparisons), 0), -first])
        else:
            found = np.stack([measure(each, number) for number, each in enumerate(comparisons)])
        return (found - found.mean(axis=0)) * ((count - 1) / count)

    def _steps(
        self, warps: Sequence[Warp], solve: Callable[[NormalEquations, int], Array]
    ) -> Array:
        def step(found: Comparison, number: int) -> Array:
            weights = self.weighting.of_cells(found, self.trust[number])
            return solve(NormalEquations.of(found.residual, found.gradient, weights), number)

        return self.for_each_visit(warps, step)


def _throughout(mask: Mask, warp: Warp, cells: Grid) -> Array:
    """The cells that lie in a visit's mask, with all their neighbours."""
    return ~dilate(~warp.pull(mask, cells).data, 1)
