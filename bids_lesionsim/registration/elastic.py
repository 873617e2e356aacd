"""Gauss-Newton steps for two images of one brain, which differ by a small deformation.

A membrane's energy, the squared gradient of the displacement, is the sum of its squared curl and
its squared divergence. So it resists every change of volume, and a registration finds less
atrophy than there is. Here the divergence counts only where it departs from that of the
compartment around it: a whole structure may shrink at no cost.

Fields are in voxels, of shape (3, cells), and held on the listed cells of `registration.cells`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from bids_lesionsim.imaging.compiled import kernel
from bids_lesionsim.imaging.grid import Array

# Where each entry of a symmetric 3 x 3 matrix is kept: xx, yy, zz, xy, xz, yz.
_SYMMETRIC = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
_QUARTER = np.float32(0.25)


@dataclass(frozen=True)
class NormalEquations:
    """For each cell, the step `d` that the images alone ask for solves `hessian @ d = pull`."""

    hessian: Array
    pull: Array

    @classmethod
    def of(cls, residual: Array, gradient: Array, weights: Array) -> "NormalEquations":
        """The shapes are (8, cells), (3, 8, cells) and (cells,)."""
        sums = _cell_sums(residual, gradient) * weights
        return cls(sums[:6], -sums[6:])

    def affine_step(self, points: Array) -> Array:
        """The best step that is affine in the cells' positions, as a 4 x 4 generator."""
        terms = np.column_stack([points, np.ones(len(points))])
        blocks = np.stack([(terms.T * entry) @ terms for entry in self.hessian])
        hessian = blocks[_SYMMETRIC].transpose(0, 2, 1, 3).reshape(12, 12)
        step = np.linalg.lstsq(hessian, (self.pull @ terms).ravel())[0]
        return np.vstack([step.reshape(3, 4), np.zeros(4)])


@dataclass(frozen=True)
class ElasticModel:
    """The cells of `region`, held still at its border.

    `shares`, of shape (compartments, cells), is how much of each cell each compartment fills.
    `bulk` is each cell's resistance to a change of volume of its own; a membrane's is 1.
    `restraint` is each compartment's resistance to changing as a whole; at 0 it is free.
    """

    region: Array
    shares: sparse.csr_array
    bulk: Array
    restraint: Array

    def growth(self, expansion: Array) -> Array:
        """Each compartment's relative change of volume, from that of each cell.

        A cell that several compartments share gives most of its change to the softest.
        """
        return self._unmixing[0] @ (self.shares @ (self.bulk * expansion))

    def step(self, equations: NormalEquations, field: Array, steps: int) -> Array:
        """What to add to `field`, by so many conjugate gradient steps."""
        hessian, shape, size = equations.hessian, field.shape, field.size
        diagonal = (hessian[:3] + 1.5 + (self.bulk - 1) / 8).ravel()

        def product(flat: Array) -> Array:
            return self._forces(flat.reshape(shape), hessian).ravel()

        solution, _ = cg(
            LinearOperator((size, size), product, dtype=np.float32),
            (equations.pull * self._interior - self._forces(field, 0 * hessian)).ravel(),
            M=LinearOperator((size, size), lambda flat: flat / diagonal, dtype=np.float32),
            maxiter=steps,
        )
        return solution.reshape(shape)

    def _forces(self, field: Array, hessian: Array) -> Array:
        divergence = _divergence(field, self._neighbours)
        usual = self._unmixing[1] @ (self.shares @ (self.bulk * divergence)) @ self.shares
        pressure = self.bulk * (divergence - usual) - divergence
        return _forces(field, pressure, hessian, self._neighbours, self._interior)

    @cached_property
    def _unmixing(self) -> Array:
        """For a regression on the compartments: a plain one, and one with their restraint."""
        overlaps = ((self.shares * self.bulk) @ self.shares.T).toarray().astype(float)
        restrained = overlaps + np.diag(self.restraint * overlaps.diagonal())
        return np.linalg.pinv([overlaps, restrained], hermitian=True).astype(np.float32)

    @cached_property
    def _neighbours(self) -> Array:
        """The cell before and after each one, along each axis. At the border, it is itself."""
        own = np.arange(np.count_nonzero(self.region))
        numbers = np.full(np.add(self.region.shape, 2), -1)
        numbers[1:-1, 1:-1, 1:-1][self.region] = own
        at = np.flatnonzero(numbers >= 0)
        strides = np.array(numbers.strides) // numbers.itemsize
        found = numbers.take(at[:, None] + np.outer(strides, (-1, 1)).ravel())
        return np.where(found >= 0, found, own[:, None]).astype(np.uint32)

    @cached_property
    def _interior(self) -> Array:
        neighbours = self._neighbours
        return (neighbours != np.arange(len(neighbours))[:, None]).all(axis=1)


@kernel
def _cell_sums(residual: Array, gradient: Array) -> Array:
    sums = np.zeros((9, residual.shape[1]), np.float32)
    for voxel in range(8):
        x, y, z, r = gradient[0, voxel], gradient[1, voxel], gradient[2, voxel], residual[voxel]
        factors = (x, x), (y, y), (z, z), (x, y), (x, z), (y, z), (x, r), (y, r), (z, r)
        for entry, (first, second) in enumerate(factors):
            total = sums[entry]
            for n in range(len(total)):
                total[n] += first[n] * second[n]
    return sums


@kernel
def _divergence(field: Array, neighbours: Array) -> Array:
    x, y, z = field[0], field[1], field[2]
    result = np.empty(len(neighbours), np.float32)
    for n in range(len(result)):
        at = neighbours[n]
        result[n] = _QUARTER * (x[at[1]] - x[at[0]] + y[at[3]] - y[at[2]] + z[at[5]] - z[at[4]])
    return result


@kernel
def _forces(
    field: Array, pressure: Array, hessian: Array, neighbours: Array, interior: Array
) -> Array:
    """The images' resistance, the membrane's, and the gradient of `pressure`."""
    result = np.zeros_like(field)
    for axis in range(3):
        own, out = field[axis], result[axis]
        for n in range(len(out)):
            at = neighbours[n]
            around = own[at[0]] + own[at[1]] + own[at[2]] + own[at[3]] + own[at[4]] + own[at[5]]
            push = pressure[at[2 * axis]] - pressure[at[2 * axis + 1]]
            out[n] = _QUARTER * (np.float32(6) * own[n] - around + push) * interior[n]
        for other in range(3):
            entry, along = hessian[_SYMMETRIC[axis, other]], field[other]
            for n in range(len(out)):
                out[n] += entry[n] * along[n] * interior[n]
    return result
