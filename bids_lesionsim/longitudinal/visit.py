"""One visit's scan, and the form in which visits are compared."""

from dataclasses import dataclass

import numpy as np

from bids_lesionsim.anatomy.brain import is_stripped
from bids_lesionsim.anatomy.tissue import CSF, WM, classify_tissue
from bids_lesionsim.imaging.bias_field import bias_field_of
from bids_lesionsim.imaging.filters import dilate
from bids_lesionsim.imaging.volume import Image, Labels, Mask

SKULL_REACH_MM = 14.0


@dataclass(frozen=True)
class Visit:
    """A T1w scan and what is known of it, on one grid. `name` stands for it in messages."""

    name: str
    t1w: Image
    brain: Mask
    labels: Labels
    lesions: Mask | None = None


@dataclass(frozen=True)
class PreparedVisit:
    """A visit cropped to its cranium, bias-corrected, with its white matter near 1.

    `tissue` is the brain without its CSF. `acquired` is where the scan shows anything.
    """

    name: str
    image: Image
    brain: Mask
    labels: Labels
    lesions: Mask
    tissue: Mask
    acquired: Mask
    has_skull: bool


def prepare(visit: Visit) -> PreparedVisit:
    # A header's tilt says nothing about the anatomy, and differs between visits.
    upright = visit.t1w.grid.squared()
    box = upright.box_around(visit.brain.data, SKULL_REACH_MM + 4)
    grid = upright.crop(box)
    image, labels = Image(visit.t1w.data[box], grid), Labels(visit.labels.data[box], grid)
    brain = Mask(visit.brain.data[box], grid)
    lesions = Mask(visit.lesions.data[box] if visit.lesions else np.zeros_like(brain.data), grid)
    classes = classify_tissue(image, brain, lesions).data
    white = bias_field_of(image, Mask((classes == WM) & ~lesions.data, grid))
    has_skull = not is_stripped(visit.t1w)
    return PreparedVisit(
        visit.name,
        image.with_data(image.data / white.data),
        brain,
        labels,
        lesions,
        Mask((classes > CSF) | (lesions.data & brain.data), grid),
        Mask(dilate(image.data != 0, 1) if has_skull else brain.data, grid),
        has_skull,
    )
