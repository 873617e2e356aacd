"""A quick, coarse fit of a scan's brain to the template. The checks on a scan all go by it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from bids_lesionsim.anatomy.template import template_labels, template_scan
from bids_lesionsim.imaging.filters import dilate, weighted_gaussian
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Labels
from bids_lesionsim.registration.affine import fit_affine
from bids_lesionsim.registration.nonrigid import Stage, near_brain, refine
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.registration.working import WorkingScan, working_scan

SPACING_MM = 2.0
_STAGE = Stage(20, 6)
# On the scale where white matter is 1.
_IN_BRAIN, _CSF, _TISSUE = 0.05, 0.45, 0.58
_loading = threading.Lock()


@dataclass(frozen=True)
class TemplateFit:
    """`scan` has voxels of 2 mm. `warp` maps its world to the template's, by way of an affine."""

    scan: WorkingScan
    warp: Warp

    @classmethod
    def of(
        cls, brain: RegistrationInput, is_left_out: Callable[[Array], Array] | None = None
    ) -> "TemplateFit":
        """`is_left_out` says which of some world positions must not steer the affine fit."""
        scan = working_scan(brain, SPACING_MM)
        fixed, moving = scan.halved(), coarse_template()[0].halved()
        steering, cells = fixed.trust.data.copy(), np.argwhere(fixed.trust.data)
        if is_left_out:
            steering[tuple(cells[is_left_out(fixed.trust.grid.to_world(cells))].T)] = 0
        affine = fit_affine(WorkingScan(fixed.image, fixed.trust.with_data(steering)), moving)
        start = Warp.from_linear(affine, fixed.trust.grid)
        return cls(scan, refine(fixed, moving, start, _STAGE, near_brain(fixed)))

    @property
    def affine(self) -> Linear:
        return self.warp.linear

    def shape_correlation(self) -> float:
        """How well ventricles, fissures and lobes agree. The outline would fit any brain."""
        seen = self.scan.halved().image
        expected = self.warp.pull(coarse_template()[0].halved().image, seen.grid)
        inside = ndimage.binary_erosion(seen.data > _IN_BRAIN, iterations=2)
        return _detail_correlation(seen.data, expected.data, inside, sigma_voxels=3)

    def tissue_correlation(self) -> float:
        """The same, away from CSF: positive only where grey matter is darker than white."""
        seen = self.scan.image
        expected = self.warp.pull(coarse_template()[0].image, seen.grid).data
        tissue = (np.minimum(seen.data, expected) > _TISSUE) & ~dilate(seen.data < _CSF, 1)
        if self.scan.hidden is not None:
            tissue &= self.scan.hidden == 0
        return _detail_correlation(seen.data, expected, tissue, sigma_voxels=4)


def coarse_template() -> tuple[WorkingScan, Labels]:
    """The template and its labels, in voxels of 2 mm."""
    with _loading:
        return _coarse_template()


@cache
def _coarse_template() -> tuple[WorkingScan, Labels]:
    scan = working_scan(template_scan(), SPACING_MM)
    return scan, template_labels(scan.image.grid)


def _detail_correlation(first: Array, second: Array, region: Array, sigma_voxels: float) -> float:
    a, b = ((v - weighted_gaussian(v, region, sigma_voxels))[region] for v in (first, second))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9))
