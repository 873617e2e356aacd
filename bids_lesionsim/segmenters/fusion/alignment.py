"""Registers a scan to the mean atlas, and then lays every atlas over the part that matters."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bids_lesionsim.imaging.filters import double, halve
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.registration.affine import fit_affine, refit_affine
from bids_lesionsim.registration.nonrigid import Stage, list_cells, near_brain, pull_cells, refine
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.registration.working import WorkingScan, in_own_contrast, with_usual_contrast
from bids_lesionsim.segmenters.fusion import lesions
from bids_lesionsim.segmenters.fusion.enhancement import enhancement_of
from bids_lesionsim.segmenters.fusion.library import Library, PreparedAtlas
from bids_lesionsim.segmenters.fusion.normalisation import Contrast, noise_over_contrast
from bids_lesionsim.segmenters.fusion.region import RegionOfInterest
from bids_lesionsim.segmenters.fusion.thick_slices import Slices

# Brightness pulls only up to about that of grey matter, which would else spread over lesions.
_COARSE = Stage(36, 25, ceiling=0.9, fluid_sigma=1.3, window_sigma=0.55)
_TOO_STIFF_FOR_LESIONS = Stage(8, 30, ceiling=0.62, fluid_sigma=1.5, elastic_sigma=1.0)
# Steps are smoothed widely. Else outlines of little contrast, as the pallidum's, drift with noise.
_SMOOTH = partial(Stage, fluid_sigma=1.7, window_sigma=0.65)
_MEDIUM = (_SMOOTH(14, 1.5, ceiling=0.8, elastic_sigma=0.37, gain=2.7),) * 2
FINE = (_SMOOTH(11, 20, ceiling=0.8, elastic_sigma=0.42, gain=3.4),) * 2
_EACH_ATLAS = _SMOOTH(4, 15, ceiling=0.8, fluid_sigma=1.15, elastic_sigma=0.32, gain=3.3)
# The detail that thick slices take from the last fit holds the next one back, so they need more.
_THICK_ROUNDS, _THICK_STEPS = 3, (12, 6)
# Thick and noisy slices show less of each outline, so more of it is taken from its surroundings.
_THICKNESS, _NOISE, _UNCLEAR = (1.5, 2.2), (0.095, 0.125), (1 / 3, 1)
_WIDENING, _SHARE_OF_STEPS = (1, 1.6), (1, 0.5)
# Lesions lie mostly in white matter. Without this, a thin caudate spreads into those beside it.
_LEAN_TO_WHITE = 0.4
_DARKEST_WHITE = 0.9


@dataclass(frozen=True)
class Overlay:
    """The atlases on the grid of a region of interest, of shape (atlases, *grid.shape).

    Beyond the region, their images are the scan's own and their labels are 0.
    """

    images: Array
    labels: Array


def whole_brain(given: RegistrationInput, library: Library) -> RegionOfInterest:
    """A fit on the coarser levels, made twice.

    The first is too stiff to take a lesion for anatomy, so lesions stand out against it. The
    second starts afresh and does not look at them. The result is on the finest level, and is yet
    to be `normalised`.
    """
    scan = in_own_contrast(given, library.spacing_mm, darkest=1e-9)
    slices = Slices.of(scan.image, given.image.grid)
    half, template = scan.halved(), library.mean.halved()
    # Hidden voxels hold tissue, which keeps the wall of a ventricle in view beside a lesion.
    half = replace(WorkingScan.trusted(half.image), hidden=half.hidden)
    rough = template.pyramid()[-1]

    def coarse_fit(level: WorkingScan, affine: Linear) -> Warp:
        start = Warp.from_linear(affine, level.trust.grid)
        return refine(level, rough, start, _COARSE, near_brain(level))

    region, usual = near_brain(half), with_usual_contrast(half)
    level = usual.pyramid()[-1]
    affine = fit_affine(level, rough)
    everywhere = np.ones(region.shape, np.float32)
    roi = RegionOfInterest(
        half.image.data, usual, region, everywhere, coarse_fit(level, affine), Slices()
    )
    ventricles = double(double(roi.likely(library.template_ventricles).data))
    roi = replace(roi, enhancement=enhancement_of(scan.image, Mask(ventricles, scan.image.grid)))
    # A flexible bias field or curve would take up the very lesions that are to stand out.
    roi = roi.normalised(roi.expected(template), library, by_bias_field=False, by_histogram=False)
    stiff = refine(roi.scan, template, roi.to_template, _TOO_STIFF_FOR_LESIONS, region)
    roi = replace(roi, to_template=stiff)
    clear = lesions.clearance(roi.scan.image, roi.expected(template))
    wary = WorkingScan(roi.scan.image, half.trust.with_data(halve(clear)))
    level = wary.pyramid()[-1]
    warp = coarse_fit(level, refit_affine(level, rough, affine))
    roi = refitted(replace(roi, clear=wary.trust.data, to_template=warp), template, _MEDIUM)
    return replace(
        roi,
        acquired=scan.image.data,
        scan=scan,
        region=np.ones(clear.shape, bool),
        clear=clear,
        slices=slices,
        unclear=_unclear(scan.image, slices, roi.expected(template) > _DARKEST_WHITE, roi.contrast),
    )


def _unclear(scan: Image, slices: Slices, white: Array, contrast: Contrast | None) -> float:
    thick = np.interp(slices.thickness, _THICKNESS, (0, 1))
    if not (thick and contrast and white.any()):
        return 0.0
    noise = noise_over_contrast(scan.data, white, contrast)
    return float(thick * np.interp(noise, _NOISE, _UNCLEAR))


def settled(roi: RegionOfInterest, library: Library) -> RegionOfInterest:
    """The fit to the mean atlas on the finest level, of intensities and of shapes in turn."""
    stages: tuple[Stage, ...] = FINE
    if roi.slices.thickness > _THICKNESS[0]:
        steps = round(np.interp(roi.unclear, (0, 1), _THICK_STEPS))
        stages = (replace(FINE[0], steps=steps),) * _THICK_ROUNDS
    for stage in stages:
        roi = refitted(roi.normalised(roi.expected(library.mean), library), library.mean, (stage,))
    return roi


def refitted(
    roi: RegionOfInterest, template: WorkingScan, stages: tuple[Stage, ...]
) -> RegionOfInterest:
    """Lesions are inpainted with what the fit expects, and the fit is improved, in turn."""
    widening = float(np.interp(roi.unclear, (0, 1), _WIDENING))
    for stage in stages:
        stage = replace(stage, fluid_sigma=widening * stage.fluid_sigma)
        inpainted = lesions.lesions_inpainted(
            roi.scan, roi.expected(template), _LEAN_TO_WHITE
        ).image
        scan = WorkingScan(inpainted, roi.scan.trust.with_data(roi.clear))
        warp = refine(scan, template, roi.to_template, stage, roi.region)
        roi = replace(roi, to_template=warp)
    return roi


def overlay(roi: RegionOfInterest, scan: WorkingScan, library: Library, pool: Executor) -> Overlay:
    """`scan` is the region's, with its lesions inpainted."""
    steps = _EACH_ATLAS.steps * np.interp(roi.unclear, (0, 1), _SHARE_OF_STEPS)
    cells, stage = list_cells(roi.region), replace(_EACH_ATLAS, steps=round(steps))
    shape = (len(library.atlases), *scan.image.grid.shape)
    result = Overlay(np.empty(shape, np.float32), np.zeros(shape, Labels.dtype))

    def lay(atlas: PreparedAtlas, image: Array, labels: Array) -> None:
        start = roi.to_template.then(atlas.from_template)
        warp = refine(scan, atlas.scan, start, stage, roi.region)
        image[:] = scan.image.data
        pull_cells(warp, atlas.scan.image, cells, scan.image.grid, image)
        pull_cells(warp, atlas.labels, cells, scan.image.grid, labels)

    list(pool.map(lay, library.atlases, result.images, result.labels))
    return result
