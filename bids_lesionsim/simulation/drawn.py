"""A patient's lesion mask, carried from wherever it was drawn to the T1w's grid."""

from typing import Any

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.io import read_image, read_mask, read_mask_and_rule
from bids_lesionsim.imaging.morphology import connected_parts
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.scans import Patient
from bids_lesionsim.registration.contrasts import align_contrasts


def drawn_lesions(patient: Patient, t1w: Image, brain: Mask) -> Mask:
    lesions = carried_lesions(patient, t1w)
    check_in_brain(patient, lesions, brain)
    return lesions


def carried_lesions(patient: Patient, t1w: Image) -> Mask:
    drawn = read_mask(patient.lesion_mask)
    if patient.mask_drawn_on is None:
        return resample(drawn, t1w.grid)
    return align_contrasts(t1w, read_image(patient.mask_drawn_on)).pull(drawn, t1w.grid)


def check_in_brain(patient: Patient, lesions: Mask, brain: Mask) -> None:
    """Refuse a mask that cannot be this brain's lesions. An empty one is fine."""
    drawn = read_mask(patient.lesion_mask)
    in_brain_mm3 = lesions.with_data(lesions.data & brain.data).volume_mm3
    if in_brain_mm3 < drawn.volume_mm3 / 2:
        raise InputError(
            f"{patient.lesion_mask} misses the brain of {patient.t1w}: only "
            f"{in_brain_mm3 / drawn.volume_mm3:.0%} of it lies inside. Check that the mask "
            "belongs to this scan and is in its space."
        )
    if in_brain_mm3 > brain.volume_mm3 / 2:
        raise InputError(
            f"{patient.lesion_mask} covers most of the brain of {patient.t1w}, so it is no lesion "
            "mask. Give a mask that is zero outside the lesions."
        )


def describe_mask(patient: Patient) -> dict[str, Any]:
    """What was read from the mask's file, on its own grid, for a sidecar."""
    mask, rule = read_mask_and_rule(patient.lesion_mask)
    lesions = mask.crop(mask.grid.box_around(mask.data)) if mask.data.any() else mask
    return {
        "File": patient.lesion_mask.name,
        "Rule": rule,
        "VolumeMl": round(mask.volume_mm3 / 1000, 3),
        "Lesions": int(connected_parts(lesions, 26).data.max()),
    }
