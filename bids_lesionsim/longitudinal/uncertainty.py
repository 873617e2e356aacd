"""The standard error of a change. docs/change.md says what each figure was set from."""

import numpy as np

from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.longitudinal.compartments import COMPARTMENTS, IS_TISSUE, OTHER_TISSUE
from bids_lesionsim.longitudinal.differences import Differences

# For each kind of compartment: the error between two good 1 mm scans, in %; the share of a real
# change that may be missed; and the share of the ventricles' change that may be taken for its own.
_KINDS = {
    "Thalamus": (0.42, 0.08, 0.025),
    "Caudate": (0.6, 0.1, 0.05),
    "Putamen": (0.6, 0.2, 0.015),
    "Pallidum": (0.7, 0.6, 0.01),
    "Hippocampus": (0.4, 0.1, 0.02),
    "Amygdala": (0.6, 0.4, 0.01),
    "Accumbens-area": (1.1, 0.6, 0.02),
    "Brain-Stem": (0.35, 0.1, 0.01),
    "Lateral-Ventricle": (2.0, 0.1, 0.0),
    "3rd-Ventricle": (2.5, 0.4, 0.0),
    OTHER_TISSUE: (0.15, 0.8, 0.0),
}
_KIND_OF = np.array([name.removeprefix("Left-").removeprefix("Right-") for name in COMPARTMENTS])
_RESCAN_PCT, _MISSED, _LEAKED = np.array([_KINDS[kind] for kind in _KIND_OF]).T
_SAME_KIND = _KIND_OF[:, None] == _KIND_OF
# The two sides of a structure err alike.
_CORRELATION = 0.1 + 0.6 * _SAME_KIND + 0.3 * np.eye(len(_KIND_OF))

_USUAL_NOISE_MM = 0.25
_SCALE_ERROR = 0.0015
# Each of these adds as much variance as two good scans have.
_CONTRAST, _BLUR_MM2, _EXTRA_THICKNESS_MM = 0.04, 1.0, 1.5
# Gadolinium adds this many times as much, from the share of the brain at which it is plain.
_GADOLINIUM, _PLAIN_ENHANCEMENT = 10.0, 0.0008


def error_covariance(changes: Array, differences: Differences, drift: float) -> Array:
    """Of the compartments' relative `changes`. `drift` is a scale that was removed unverified."""
    widening = (
        0.4
        + 0.6 * (differences.noise_mm / _USUAL_NOISE_MM) ** 2
        + (differences.contrast / _CONTRAST) ** 2
        + (differences.blur_mm2 / _BLUR_MM2) ** 2
        + (max(max(differences.slices_mm) - 1, 0) / _EXTRA_THICKNESS_MM) ** 2
        + _GADOLINIUM * min((differences.enhancement / _PLAIN_ENHANCEMENT) ** 2, 1)
    )
    ventricles = changes[_KIND_OF == "Lateral-Ventricle"].mean()
    errors = np.sqrt(
        (_RESCAN_PCT / 100) ** 2 * widening + (_MISSED * changes) ** 2 + (_LEAKED * ventricles) ** 2
    )
    shared = _SCALE_ERROR**2 * np.median(widening[IS_TISSUE]) + (0.6 * drift) ** 2
    return np.outer(errors, errors) * _CORRELATION + shared
