"""Signs that a fit went wrong, as sentences for the user."""

from collections.abc import Iterator

import numpy as np

from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, volumes_mm3
from bids_lesionsim.imaging.filters import double
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Labels
from bids_lesionsim.segmenters.fusion.alignment import RegionOfInterest
from bids_lesionsim.segmenters.fusion.library import Library

_LEAST_CORRELATION = 0.7
_BRAIN_SIZES = (0.35, 1.7)
_STRUCTURE_SIZES = (0.3, 2.0)


def doubts(
    roi: RegionOfInterest, expected: Array, labels: Labels, library: Library
) -> Iterator[str]:
    usable = double(roi.region & (roi.scan.trust.data == 1))
    seen, wanted = (v - v.mean() for v in (roi.scan.image.data[usable], expected[usable]))
    correlation = (seen * wanted).sum() / (np.sqrt((seen**2).sum() * (wanted**2).sum()) + 1e-9)
    if not correlation >= _LEAST_CORRELATION:
        yield (
            f"The atlases fit this scan poorly (correlation {correlation:.2f}). Check that it is "
            "a T1w scan of a whole brain, and that its header has the right orientation."
        )
    size = 1 / abs(np.linalg.det(roi.to_template.linear.matrix))
    if not _BRAIN_SIZES[0] <= size <= _BRAIN_SIZES[1]:
        yield (
            f"The brain has {size:.0%} of the template's volume. Check the voxel size in the "
            "header, and the brain mask."
        )
    odd = [
        structure.name
        for structure, volume, usual in zip(
            PAPER_STRUCTURES, volumes_mm3(labels), library.volumes_mm3, strict=True
        )
        if not _STRUCTURE_SIZES[0] * usual <= volume <= _STRUCTURE_SIZES[1] * usual
    ]
    if odd:
        yield f"Far from the atlases' volumes: {', '.join(odd)}. Look at the labels."
