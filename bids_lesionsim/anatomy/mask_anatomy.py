"""Tells a mask of normal anatomy from a mask of lesions, by where it lies in the template."""

import numpy as np

from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.anatomy.structures import (
    CEREBRAL_WHITE_MATTER,
    LATERAL_VENTRICLES,
    PAPER_VALUES,
)
from bids_lesionsim.anatomy.template_fit import SPACING_MM, TemplateFit, coarse_template
from bids_lesionsim.anatomy.thumbnail import thin_out
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.imaging.zero_level import with_true_zero
from bids_lesionsim.registration.protocol import RegistrationInput

_CEREBELLUM = (7, 8, 46, 47)
# The heaviest lesion loads are about 15% of the brain, and its white matter is about 30%.
_LARGEST_SHARE_OF_BRAIN = 0.25


def anatomy_in(mask: Mask, t1w: Image) -> str | None:
    """What the mask plainly outlines, if that is normal anatomy. Both share one grid."""
    values, grid = thin_out(with_true_zero(t1w).data, t1w.grid, SPACING_MM)
    t1w, mask = Image(values, grid), Mask(thin_out(mask.data, mask.grid, SPACING_MM)[0], grid)
    brain = find_brain(t1w)
    box = t1w.grid.box_around(brain.data)
    to_template = TemplateFit.of(RegistrationInput(t1w, brain)).affine
    inside = brain.data[box]
    labels = to_template.pull(coarse_template()[1], t1w.grid.crop(box)).data[inside]
    marked, values = mask.data[box][inside], t1w.data[box][inside]
    if marked.mean() > _LARGEST_SHARE_OF_BRAIN:
        return f"{marked.mean():.0%} of the brain"

    structures = (*PAPER_VALUES, *_CEREBELLUM)
    if _share(np.isin(labels, structures), marked) > 0.5 and any(
        _share(marked, labels == value) > 0.4 for value in structures
    ):
        return "the brain's own structures"

    white, ventricles = (np.isin(labels, v) for v in (CEREBRAL_WHITE_MATTER, LATERAL_VENTRICLES))
    if not (marked.any() and ventricles.any() and (white & ~marked).any()):
        return None
    csf, other_white = np.percentile(values[ventricles], 10), np.median(values[white & ~marked])
    brightness = (np.median(values[marked]) - csf) / (other_white - csf or 1)
    # Lesions are no brighter than the white matter around them, and few are as dark as CSF.
    if _share(marked, white) > 0.25 and brightness > 1.1:
        return "the white matter"
    if max(_share(marked, ventricles), _share(ventricles, marked)) > 0.4 and brightness < 0.25:
        return "the ventricles"
    return None


def _share(part: Array, whole: Array) -> float:
    return float(part[whole].mean()) if whole.any() else 0.0
