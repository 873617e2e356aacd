"""Tells a change in the brain's overall size from one in the scanner's calibration."""

from dataclasses import dataclass

import numpy as np

from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.longitudinal.template import Template, sizes

# A real change alters the brain's share of tissue, and scaling does not. If only CSF changes, the
# size moves by as much the other way; if only tissue does, by about this many times as much.
_SIZE_PER_TISSUE = 5.0
# For one visit: half of what a pair of ordinary scans differs by.
_USUAL_DRIFT = 0.001


@dataclass(frozen=True)
class Scale:
    """Log volumes, one for each visit.

    `size` is the brain's own. `unverified` was put down to the scanner with no skull to prove it.
    """

    size: Array
    unverified: Array


def brain_scale(template: Template, tissue: Array) -> Scale:
    """`tissue` is the log of each visit's volume of tissue, for brains of one overall size."""
    seen = sizes(template.warps)
    if template.skull_sizes is not None:
        return Scale(seen - template.skull_sizes, np.zeros_like(seen))
    seen, tissue = seen - np.median(seen), tissue - np.median(tissue)
    least, most = np.sort([-tissue, _SIZE_PER_TISSUE * tissue], axis=0)
    size = seen.clip(least - _USUAL_DRIFT, most + _USUAL_DRIFT)
    return Scale(size, seen - size)
