"""Lesion filling, for any segmenter, and the imperfect masks that a study may hand to a remedy."""

from collections.abc import Sequence

import numpy as np

from bids_lesionsim.anatomy.brain import ALGORITHM as BRAIN_ALGORITHM
from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.anatomy.tissue import ALGORITHM as TISSUE_ALGORITHM
from bids_lesionsim.imaging.morphology import connected_parts, within
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.imaging.zero_level import zero_level
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.segmenters.fusion.cache import versions as fusion_versions
from bids_lesionsim.segmenters.fusion.expected_tissue import expected_tissue
from bids_lesionsim.segmenters.fusion.mask_trimming import without_csf
from bids_lesionsim.segmenters.inpainting import inpainted
from bids_lesionsim.segmenters.methods import Method
from bids_lesionsim.segmenters.white_matter_filling import white_matter_filled
from bids_lesionsim.workflow.workspace import Workspace

# Of the masks and `wmfill`.
ALGORITHM = 2


def versions(remedy: str) -> dict[str, str]:
    """What a remedy's result depends on, besides its mask, the atlases and its segmenter."""
    own = {"algorithm": str(ALGORITHM)}
    if remedy == "wmfill":
        return own | {"brain mask": str(BRAIN_ALGORITHM), "tissue": str(TISSUE_ALGORITHM)}
    return own | (fusion_versions() if remedy == "fill" else {})


def given_mask(method: Method, lesions: Mask, seed: int) -> Mask:
    """The mask, with the method's flaw if it has one."""
    if method.flaw is None or not lesions.data.any():
        return lesions
    # A step finer than the voxels would change nothing.
    step_mm = max(method.amount, float(lesions.grid.spacing_mm.min()))
    if method.flaw == "dilate":
        return within(lesions, step_mm)
    if method.flaw == "erode":
        edge = lesions.with_data(within(lesions, step_mm).data & ~lesions.data)
        return lesions.with_data(lesions.data & ~within(edge, step_mm).data)
    parts = connected_parts(lesions, 26).data
    numbers = 1 + np.random.default_rng(seed).permutation(parts.max())
    missed = numbers[: round(len(numbers) * method.amount / 100)]
    return lesions.with_data(lesions.data & ~np.isin(parts, missed))


def fill(
    remedy: str, t1w: Image, lesions: Mask, atlases: Sequence[Atlas], workspace: Workspace
) -> Image:
    """The scan with its lesions inpainted by `fill` or `wmfill`. Nothing else changes."""
    if not lesions.data.any():
        return t1w
    brain = find_brain(t1w, lesions)
    if remedy == "wmfill":
        return white_matter_filled(t1w, brain, lesions)
    if not (lesions := without_csf(lesions, t1w, brain)).data.any():
        return t1w
    expected = expected_tissue(RegistrationInput(t1w, brain, lesions), atlases, workspace)
    filled = t1w.data.copy()
    filled[lesions.data] = inpainted(expected, t1w, brain, lesions)
    return t1w.with_data(filled)


def fill_error_pct(filled: Image, healthy: Image, lesions: Mask) -> float:
    """The mean absolute error within the lesions, against the healthy tissue's mean there."""
    truth = healthy.data[lesions.data].astype(np.float64)
    return float(
        100
        * np.abs(filled.data[lesions.data] - truth).mean()
        / (truth.mean() - zero_level(healthy))
    )
