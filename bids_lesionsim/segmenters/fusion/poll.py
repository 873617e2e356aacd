"""From a scan to the atlases' votes on it."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

from bids_lesionsim.errors import ToolFailedError
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.registration.working import WorkingScan
from bids_lesionsim.segmenters.fusion.alignment import Site, overlay, settled, whole_brain
from bids_lesionsim.segmenters.fusion.lesions import mended
from bids_lesionsim.segmenters.fusion.library import Library
from bids_lesionsim.segmenters.fusion.tones import levelled, lifted
from bids_lesionsim.segmenters.fusion.voting import Votes, vote

_TEMPLATE_REACH_MM, _ATLAS_REACH_MM = 6.0, 3.0
_LEAST_SHARE = 0.15


@dataclass(frozen=True)
class Poll:
    """`seen` is the site's scan, levelled and mended; `expected` is the mean of the atlases."""

    site: Site
    seen: Array
    expected: Array
    votes: Votes


def take_poll(scan: WorkingScan, library: Library, pool: Executor) -> Poll:
    site = _near_structures(whole_brain(scan, library), library, _TEMPLATE_REACH_MM)
    template = site.expected(library.mean)
    toned = levelled(lifted(site.scan, template, site.region), template, site.region)
    site = replace(site, scan=toned)
    site = _near_structures(settled(site, library), library, _ATLAS_REACH_MM)
    atlases = overlay(site, mended(site.scan, site.expected(library.mean)), library, pool)
    expected = atlases.images.mean(axis=0)
    seen = mended(levelled(site.scan, expected, site.region), expected).image
    return Poll(site, seen.data, expected, vote(seen, atlases, pool))


def _near_structures(site: Site, library: Library, reach_mm: float) -> Site:
    share = site.to_template.pull(library.structures, site.scan.trust.grid)
    likely = Mask(share.data > _LEAST_SHARE, share.grid)
    if not likely.data.any():
        raise ToolFailedError(
            "`fusion` found no place for the deep structures. Check that the scan is a T1w "
            "image of a whole brain, and that the atlases all label the same structures."
        )
    return site.around(likely, reach_mm)
