"""Signs that the atlases did not fit a scan."""

from collections.abc import Iterator

import numpy as np

from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, volumes_mm3
from bids_lesionsim.imaging.filters import double
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Labels
from bids_lesionsim.model.findings import Finding
from bids_lesionsim.segmenters.fusion.library import Library
from bids_lesionsim.segmenters.fusion.region import RegionOfInterest

_LEAST_CORRELATION = 0.7
# Of the atlases' mean volume, once scaled to the size of the scan's brain.
_STRUCTURE_SIZES = (0.3, 2.0)


def atlas_correlation(roi: RegionOfInterest, expected: Array) -> float:
    usable = double(roi.region & (roi.scan.trust.data == 1))
    seen, wanted = (v - v.mean() for v in (roi.scan.image.data[usable], expected[usable]))
    return float(seen @ wanted / (np.linalg.norm(seen) * np.linalg.norm(wanted) + 1e-9))


def fit_findings(
    roi: RegionOfInterest, expected: Array, labels: Labels, library: Library
) -> Iterator[Finding]:
    if not (correlation := atlas_correlation(roi, expected)) >= _LEAST_CORRELATION:
        yield Finding(
            "failure",
            f"The atlases fit this scan poorly (correlation {correlation:.2f}). Check it for "
            "heavy motion or noise, and that it is a T1w scan of a whole brain.",
        )
    sizes = volumes_mm3(labels) / library.volumes_mm3
    if odd := tuple(
        structure.name
        for structure, size in zip(PAPER_STRUCTURES, sizes / np.median(sizes), strict=True)
        if not _STRUCTURE_SIZES[0] <= size <= _STRUCTURE_SIZES[1]
    ):
        yield Finding("implausible", f"Far from the atlases' volumes: {', '.join(odd)}.", odd)
