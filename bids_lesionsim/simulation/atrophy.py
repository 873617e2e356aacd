"""The atrophy control: a host's deep structures lose a known volume.

Interpolation blurs, so the baseline is deformed too, by as much the other way.
"""

import numpy as np

from bids_lesionsim.anatomy.brain_model import upright_grid
from bids_lesionsim.anatomy.structures import PAPER_VALUES
from bids_lesionsim.anatomy.template import template_labels
from bids_lesionsim.anatomy.template_fit import SPACING_MM, coarse_template
from bids_lesionsim.augmentation.deformation import swelling, volume_ratio
from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.resample import corners_mm
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.imaging.zero_level import blank_value
from bids_lesionsim.model.cases import ATROPHY, RESAMPLED, Case
from bids_lesionsim.registration.affine import fit_affine
from bids_lesionsim.registration.nonrigid import fit_nonrigid
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.transforms import Warp
from bids_lesionsim.registration.working import working_scan

ALGORITHM = 1

# Several years' loss in MS, so that it stands well clear of a segmenter's noise.
LOSS = 0.05
_GRID_MM = 1.5
# The template's outlines miss the host's by about a voxel.
_OUTLINE_MARGIN_MM = 1.5
_YIELDING_SIGMA_MM = 6.0
# The deformation has faded by this distance from the structures.
_REACH_MM = 30.0


def shrinking_region(host: RegistrationInput) -> Mask:
    """Where the template puts the 15 structures, on a small grid of cubic voxels around them.

    It goes by no manual labels, so that every host has one, and no tool's protocol is favoured.
    """
    fixed, moving = working_scan(host, SPACING_MM).pyramid(), coarse_template()[0].pyramid()
    warp = fit_nonrigid(fixed, moving, fit_affine(fixed[-1], moving[-1]))
    labels, view_mm = template_labels(), corners_mm(fixed[0].image.grid)
    grid = upright_grid(view_mm.min(axis=0) - _REACH_MM, view_mm.max(axis=0), _GRID_MM)
    region = warp.pull(Mask(np.isin(labels.data, PAPER_VALUES), labels.grid), grid)
    return within(region.crop(grid.box_around(region.data, _REACH_MM)), _OUTLINE_MARGIN_MM)


def deformation(region: Mask, case: Case) -> Warp:
    change = LOSS / 2 * (-1 if case == ATROPHY else 1)
    inside, sigma = region.data.astype(np.float32), _YIELDING_SIGMA_MM / region.grid.spacing_mm
    # Each voxel's loss goes to the voxels just outside. If it moved the whole brain, a tool would
    # see it without looking at any outline.
    around = (1 - inside) * gaussian(inside / np.maximum(gaussian(1 - inside, sigma), 0.02), sigma)
    return swelling(np.float32(change) * (inside - around), region.grid)


def true_change_pct(region: Mask) -> Image:
    """Each voxel's change of volume, from the resampled case to the atrophy case."""
    before, after = (volume_ratio(deformation(region, case)) for case in (RESAMPLED, ATROPHY))
    return Image(100 * (after / before - 1), region.grid)


def deformed_image(image: Image, warp: Warp) -> Image:
    """Blank voxels stay blank, and so a stripped scan keeps its brain mask."""
    blank = blank_value(image)
    moved = warp.pull(image.with_data(image.data - blank), image.grid).data + blank
    return image.with_data(np.where(image.data == blank, blank, moved))


def deformed_labels(labels: Labels, warp: Warp) -> Labels:
    """Each label gets the voxels that it fills most of, as many as make up its new volume.

    The outlines move by less than half a voxel, so nearest neighbours would change nothing.
    """
    result = np.zeros_like(labels.data)
    for value in np.unique(labels.data[labels.data > 0]):
        box = labels.grid.box_around(labels.data == value, 2 * labels.grid.spacing_mm.max())
        part = Image(labels.data[box] == value, labels.grid.crop(box))
        share = warp.pull(part, part.grid).data
        # A trace of the blurred label decides ties, in favour of a smooth outline.
        claim = (share + 0.01 * gaussian(part.data, 0.8)) * (result[box] == 0)
        count = min(round(float(share.sum())), np.count_nonzero(claim))
        chosen = np.argsort(-claim, axis=None, kind="stable")[:count]
        result[box][np.unravel_index(chosen, claim.shape)] = value
    return labels.with_data(result)
