"""From a scan to the atlases' votes on it."""

from concurrent.futures import Executor
from dataclasses import dataclass

from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.segmenters.fusion.alignment import (
    overlay,
    settled,
    whole_brain,
)
from bids_lesionsim.segmenters.fusion.lesions import lesions_inpainted
from bids_lesionsim.segmenters.fusion.library import Library
from bids_lesionsim.segmenters.fusion.region import RegionOfInterest
from bids_lesionsim.segmenters.fusion.voting import Votes, vote

_TEMPLATE_REACH_MM, _ATLAS_REACH_MM = 6.0, 3.0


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
    lesions: Mask


def fuse_labels(scan: RegistrationInput, library: Library, pool: Executor) -> LabelFusion:
    brain = whole_brain(scan, library)
    roi = settled(brain.near(library.structures, _TEMPLATE_REACH_MM), library)
    roi = roi.near(library.structures, _ATLAS_REACH_MM)
    atlases = overlay(roi, lesions_inpainted(roi.scan, roi.expected(library.mean)), library, pool)
    expected = atlases.images.mean(axis=0)
    roi = roi.normalised(expected, library)
    inpainted = lesions_inpainted(roi.scan, expected)
    seen, lesions = inpainted.image, Mask(inpainted.trust.data < 0.5, inpainted.trust.grid)
    return LabelFusion(brain, roi, seen.data, expected, vote(seen, atlases, pool), lesions)
