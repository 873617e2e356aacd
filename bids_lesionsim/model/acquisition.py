"""How a scan was made, as far as its voxels tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# Scans of one protocol differ by less than these.
_CONTRAST_RANGE, _THICKNESS_RATIO = 0.15, 1.6


@dataclass(frozen=True)
class Acquisition:
    """`csf` and `grey_matter` are their brightness, where white matter's is 1."""

    csf: float
    grey_matter: float
    enhanced: bool
    slice_thickness_mm: float

    def to_json(self) -> dict[str, Any]:
        return {
            "CSFToWhiteMatter": round(self.csf, 2),
            "GreyToWhiteMatter": round(self.grey_matter, 2),
            "Enhanced": self.enhanced,
            "SliceThickness": round(self.slice_thickness_mm, 1),
        }


def mixture_warning(scans: Sequence[Mapping[str, Any]]) -> str | None:
    """A sentence, if scans that are described as by `to_json` are not of one protocol."""
    if not scans:
        return None
    csf, grey, enhanced, thickness = (
        np.array([scan[key] for scan in scans])
        for key in ("CSFToWhiteMatter", "GreyToWhiteMatter", "Enhanced", "SliceThickness")
    )
    mixed = []
    if max(np.ptp(csf), np.ptp(grey)) > _CONTRAST_RANGE:
        mixed.append("contrast")
    if 0 < enhanced.sum() < len(scans):
        mixed.append(f"gadolinium ({enhanced.sum()} of {len(scans)} show it)")
    if thickness.max() > _THICKNESS_RATIO * thickness.min():
        mixed.append(f"slice thickness ({thickness.min():g} to {thickness.max():g} mm)")
    if not mixed:
        return None
    return (
        f"These scans differ in {', '.join(mixed)}, which can move a volume by several per cent. "
        "Compare like with like; `Acquisition` in each sidecar says what was found."
    )
