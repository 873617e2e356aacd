"""Refuses a lesion mask that outlines anatomy, or the lesions of some other scan."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from bids_lesionsim.anatomy.mask_anatomy import anatomy_in
from bids_lesionsim.anatomy.structures import CEREBRAL_WHITE_MATTER
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.edges import edge_agreement
from bids_lesionsim.imaging.io import read_image, read_mask, read_voxels
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.inputs.dataset import Folder
from bids_lesionsim.model.scans import Patient
from bids_lesionsim.registration.contrasts import align_contrasts

log = logging.getLogger(__name__)

MAX_LESION_LOAD_ML = 500
# Smaller masks have too little outline to judge, or could be one lesion in a small structure.
_SMALLEST_JUDGED_ML, _SMALLEST_ANATOMY_ML, _SMALLEST_VISIBLE_ML = 0.5, 2.5, 5.0
# Edge agreement; docs/inputs.md has that of right and of wrong masks.
_SHOWS_ON_T1W, _SHOWS_ON_FLAIR, _CHANCE = 0.6, 0.65, 0.56
_EROSIONS = 3
_LESION_VALUES = {99: "SAMSEG's lesions", 77: "FreeSurfer's white-matter hypointensities"}


def read_lesion_mask(path: Path) -> Mask:
    """Refuses a mask that no brain could have. A patient may have no lesions at all."""
    mask = read_mask(path)
    if (load_ml := mask.volume_mm3 / 1000) > MAX_LESION_LOAD_ML:
        raise _not_lesions(path, f"{load_ml:.0f} ml")
    return mask


def check_against_scans(patient: Patient, drawn: Mask) -> None:
    """`drawn` is the patient's mask as its file has it."""
    load_ml = drawn.volume_mm3 / 1000
    if load_ml < _SMALLEST_JUDGED_ML:
        return
    t1w = read_image(patient.t1w)
    # A flip of the voxels, as a wrong header or a viewer's convention makes it.
    masks = [drawn, drawn.with_data(drawn.data[::-1])]
    if patient.mask_drawn_on:
        motion = align_contrasts(t1w, read_image(patient.mask_drawn_on))
        lesions, mirrored = (motion.pull(mask, t1w.grid) for mask in masks)
    else:
        lesions, mirrored = (resample(mask, t1w.grid) for mask in masks)

    anatomy = None
    if load_ml >= _SMALLEST_ANATOMY_ML:
        with suppress(InputError):  # a scan in which no brain is found is reported as such
            anatomy = anatomy_in(lesions, t1w)
    if anatomy:
        raise _not_lesions(patient.lesion_mask, anatomy)
    # The masks of our sham cases lie on healthy tissue by design.
    if "lesionsim" not in Folder(patient.dataset.root).made_by:
        _check_outline(patient, t1w, lesions, mirrored)


def _check_outline(patient: Patient, t1w: Image, lesions: Mask, mirrored: Mask) -> None:
    """Lesions may not show on a T1w, so it takes the mirror image or a FLAIR to refuse a mask."""
    on_t1w = edge_agreement(lesions, t1w, bright=False, erosions=_EROSIONS)
    is_enhancing = edge_agreement(lesions, t1w, bright=True) >= _SHOWS_ON_FLAIR
    if np.isnan(on_t1w) or on_t1w >= _SHOWS_ON_T1W or is_enhancing:
        return
    load_ml = lesions.volume_mm3 / 1000
    # A small mask agrees with more by chance.
    if edge_agreement(mirrored, t1w, bright=False) > max(on_t1w, 0.58 + 0.1 / np.sqrt(load_ml)):
        raise InputError(
            f"{patient.lesion_mask} has its left on the right: only its mirror image fits the "
            f"lesions of {patient.t1w}. Flip its voxels (`fslswapdim`), or correct its header."
        )
    if path := _flair(patient):
        flair = read_image(path)
        flair = align_contrasts(t1w, flair).pull(flair, t1w.grid)
        if edge_agreement(lesions, flair, bright=True, erosions=_EROSIONS) < _SHOWS_ON_FLAIR:
            raise InputError(
                f"{patient.lesion_mask} outlines nothing that is dark in {patient.t1w} or bright "
                f"in {path}. Check that it belongs to this scan, and is in its space."
            )
    elif load_ml >= _SMALLEST_VISIBLE_ML and on_t1w < _CHANCE:
        log.warning(
            "%s outlines nothing that is dark in %s. Check that it belongs to this scan, and is "
            "in its space.",
            patient.lesion_mask,
            patient.t1w,
        )


def _flair(patient: Patient) -> Path | None:
    drawn_on = patient.mask_drawn_on
    is_flair = drawn_on and "flair" in drawn_on.name.lower()
    return drawn_on if is_flair else patient.contrasts.get("FLAIR")


def _not_lesions(path: Path, marked: str) -> InputError:
    remedy = "Give a mask that is 0 everywhere but in the lesions."
    values = set(np.unique(read_voxels(path)[0]).tolist())
    if values >= set(CEREBRAL_WHITE_MATTER) and (found := values & _LESION_VALUES.keys()):
        value = int(max(found))
        remedy = (
            f"{_LESION_VALUES[value]} have the value {value}: take them out with "
            f"`mri_binarize --i {path.name} --match {value} --o lesions.nii.gz`."
        )
    return InputError(f"{path} marks {marked}, so it is no lesion mask. {remedy}")
