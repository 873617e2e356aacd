"""From a scan to the atlases' votes on it."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

from bids_lesionsim.errors import ToolFailedError
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.registration.working import WorkingScan
from bids_lesionsim.segmenters.fusion.alignment import (
    RegionOfInterest,
    overlay,
    settled,
    whole_brain,
)
from bids_lesionsim.segmenters.fusion.lesions import lesions_inpainted
from bids_lesionsim.segmenters.fusion.library import Library
from bids_lesionsim.segmenters.fusion.normalisation import csf_brightened, normalised
from bids_lesionsim.segmenters.fusion.voting import Votes, vote

_TEMPLATE_REACH_MM, _ATLAS_REACH_MM = 6.0, 3.0
_LEAST_SHARE = 0.15


@dataclass(frozen=True)
class LabelFusion:
    """`seen` is the region's scan, normalised and inpainted; `expected` is the atlases' mean.

    `brain` is the coarser fit of the whole brain that `roi` started from.
    """

    brain: RegionOfInterest
    roi: RegionOfInterest
    seen: Array
    expected: Array
    votes: Votes


def fuse_labels(scan: WorkingScan, library: Library, pool: Executor) -> LabelFusion:
    brain = whole_brain(scan, library)
    roi = _near_structures(brain, library, _TEMPLATE_REACH_MM)
    template = roi.expected(library.mean)
    scan_normalised = normalised(
        csf_brightened(roi.scan, template, roi.region), template, roi.region
    )
    roi = replace(roi, scan=scan_normalised)
    roi = _near_structures(settled(roi, library), library, _ATLAS_REACH_MM)
    atlases = overlay(roi, lesions_inpainted(roi.scan, roi.expected(library.mean)), library, pool)
    expected = atlases.images.mean(axis=0)
    seen = lesions_inpainted(normalised(roi.scan, expected, roi.region), expected).image
    return LabelFusion(brain, roi, seen.data, expected, vote(seen, atlases, pool))


def _near_structures(roi: RegionOfInterest, library: Library, reach_mm: float) -> RegionOfInterest:
    share = roi.to_template.pull(library.structures, roi.scan.trust.grid)
    likely = Mask(share.data > _LEAST_SHARE, share.grid)
    if not likely.data.any():
        raise ToolFailedError(
            "`fusion` found no place for the deep structures. Check that the scan is a T1w "
            "image of a whole brain, and that the atlases all label the same structures."
        )
    return roi.around(likely, reach_mm)
