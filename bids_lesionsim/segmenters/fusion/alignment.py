"""Registers a scan to the mean atlas, and then lays every atlas over the part that matters."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bids_lesionsim.imaging.filters import halve
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Labels, Mask
from bids_lesionsim.registration.affine import fit_affine
from bids_lesionsim.registration.nonrigid import Stage, list_cells, near_brain, pull_cells, refine
from bids_lesionsim.registration.transforms import Warp
from bids_lesionsim.registration.working import WorkingScan
from bids_lesionsim.segmenters.fusion import lesions
from bids_lesionsim.segmenters.fusion.library import Library, PreparedAtlas

# Brightness pulls only up to about that of grey matter, which would else spread over lesions.
_COARSE = Stage(36, 25, ceiling=0.9, fluid_sigma=1.3, window_sigma=0.55)
_TOO_STIFF_FOR_LESIONS = Stage(8, 30, ceiling=0.62, fluid_sigma=1.5, elastic_sigma=1.0)
# Steps are smoothed widely. Else outlines of little contrast, as the pallidum's, drift with noise.
_SMOOTH = partial(Stage, fluid_sigma=1.7, window_sigma=0.55)
_MEDIUM = (_SMOOTH(14, 1.5, ceiling=0.8, elastic_sigma=0.37, gain=2.7),) * 2
_FINE = (_SMOOTH(11, 20, ceiling=0.8, elastic_sigma=0.42, gain=3.4),) * 2
_EACH_ATLAS = _SMOOTH(4, 20, ceiling=0.8, fluid_sigma=1.15, elastic_sigma=0.32, gain=3.3)
# Lesions lie mostly in white matter. Without this, a thin caudate spreads into those beside it.
_LEAN_TO_WHITE = 0.4
_MARGIN_CELLS = 2


@dataclass(frozen=True)
class RegionOfInterest:
    """A part of a scan: the cells to work on, and their way to the template.

    `clear` runs from 0, for cells near what looks like a lesion, to 1.
    """

    scan: WorkingScan
    region: Array
    clear: Array
    to_template: Warp

    def around(self, cells: Mask, reach_mm: float) -> "RegionOfInterest":
        """A smaller region, in a box of its own."""
        region = within(cells, reach_mm).data
        box = cells.grid.box_around(region, _MARGIN_CELLS * cells.grid.spacing_mm[0])
        scan = self.scan.crop(box)
        return RegionOfInterest(
            scan, region[box], self.clear[box], self.to_template.on_grid(scan.trust.grid)
        )

    def expected(self, template: WorkingScan) -> Array:
        """The template within the region, and the scan itself beyond it."""
        seen = self.scan.image.data.copy()
        warp = self.to_template.on_grid(self.scan.trust.grid)
        pull_cells(warp, template.image, list_cells(self.region), self.scan.image.grid, seen)
        return seen


@dataclass(frozen=True)
class Overlay:
    """The atlases on the grid of a region of interest, of shape (atlases, *grid.shape).

    Beyond the region, their images are the scan's own and their labels are 0.
    """

    images: Array
    labels: Array


def whole_brain(scan: WorkingScan, library: Library) -> RegionOfInterest:
    """A fit on the coarser levels, made twice.

    The first is too stiff to take a lesion for anatomy, so lesions stand out against it. The
    second starts afresh and does not look at them.
    """
    half, template = scan.halved(), library.mean.halved()
    # Hidden voxels hold tissue, which keeps the wall of a ventricle in view beside a lesion.
    half = replace(WorkingScan.trusted(half.image), hidden=half.hidden)
    rough = template.pyramid()[-1]

    def coarse_fit(level: WorkingScan) -> Warp:
        level = level.pyramid()[-1]
        start = Warp.from_linear(fit_affine(level, rough), level.trust.grid)
        return refine(level, rough, start, _COARSE, near_brain(level))

    region = near_brain(half)
    stiff = refine(half, template, coarse_fit(half), _TOO_STIFF_FOR_LESIONS, region)
    roi = RegionOfInterest(half, region, np.ones(region.shape, np.float32), stiff)
    clear = lesions.clearance(half.image, roi.expected(template))
    wary = WorkingScan(half.image, half.trust.with_data(halve(clear)))
    roi = RegionOfInterest(half, region, wary.trust.data, coarse_fit(wary))
    roi = refitted(roi, template, _MEDIUM)
    return RegionOfInterest(scan, np.ones(clear.shape, bool), clear, roi.to_template)


def settled(roi: RegionOfInterest, library: Library) -> RegionOfInterest:
    """The fit to the mean atlas, finished on the finest level."""
    return refitted(roi, library.mean, _FINE)


def refitted(
    roi: RegionOfInterest, template: WorkingScan, stages: tuple[Stage, ...]
) -> RegionOfInterest:
    """Lesions are inpainted with what the fit expects, and the fit is improved, in turn."""
    for stage in stages:
        inpainted = lesions.lesions_inpainted(
            roi.scan, roi.expected(template), _LEAN_TO_WHITE
        ).image
        scan = WorkingScan(inpainted, roi.scan.trust.with_data(roi.clear))
        warp = refine(scan, template, roi.to_template, stage, roi.region)
        roi = replace(roi, to_template=warp)
    return roi


def overlay(roi: RegionOfInterest, scan: WorkingScan, library: Library, pool: Executor) -> Overlay:
    """`scan` is the region's, with its lesions inpainted."""
    cells = list_cells(roi.region)
    shape = (len(library.atlases), *scan.image.grid.shape)
    result = Overlay(np.empty(shape, np.float32), np.zeros(shape, Labels.dtype))

    def lay(atlas: PreparedAtlas, image: Array, labels: Array) -> None:
        start = roi.to_template.then(atlas.from_template)
        warp = refine(scan, atlas.scan, start, _EACH_ATLAS, roi.region)
        image[:] = scan.image.data
        pull_cells(warp, atlas.scan.image, cells, scan.image.grid, image)
        pull_cells(warp, atlas.labels, cells, scan.image.grid, labels)

    list(pool.map(lay, library.atlases, result.images, result.labels))
    return result
