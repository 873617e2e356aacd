"""Labels the ventricles: what is dark enough, and nearer to the atlases' than to other CSF.

Their walls are plain to see, so the mean atlas is guide enough and no atlas votes on its own.
"""

import numpy as np

from bids_lesionsim.anatomy.structures import VENTRICLES, values_of
from bids_lesionsim.imaging.filters import double, gaussian, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.morphology import connected_parts
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.registration.nonrigid import Stage, list_cells, pull_cells
from bids_lesionsim.segmenters.fusion.alignment import refitted
from bids_lesionsim.segmenters.fusion.library import Library
from bids_lesionsim.segmenters.fusion.region import RegionOfInterest
from bids_lesionsim.segmenters.fusion.voting import Votes

_LEAST_SHARE, _REACH_MM = 0.1, 6.0
_WALLS = Stage(6, 20, ceiling=0.8, fluid_sigma=1.2, elastic_sigma=0.35, gain=3, window_sigma=0.55)
# The brightest that a ventricle can be where no atlas has one, and where all do: choroid plexus
# is part of it. White matter is 1.
_BRIGHTEST = (0.47, 0.76)
_STRICTER_BY_LESIONS = 0.15
_EDGE = 0.08
_NOISE_SIGMA_MM, _NEARBY_SIGMA_MM = 0.4, 1.5
_SHARE_OF_NEARBY_CSF = (0.2, 0.5)
_CORE_SHARE = 0.3


def ventricle_votes(brain: RegionOfInterest, library: Library) -> Votes | None:
    """None if the atlases label no ventricle."""
    *ventricles, _ = library.csf
    anywhere = ventricles[0].with_data(np.sum([each.data for each in ventricles], axis=0))
    likely = brain.to_template.pull(anywhere, brain.scan.trust.grid)
    if not (likely.data > _LEAST_SHARE).any():
        return None
    roi = brain.around(Mask(likely.data > _LEAST_SHARE, likely.grid), _REACH_MM)
    # Most of this region is ventricle, so its histogram says more of atrophy than of contrast.
    roi = roi.normalised(roi.expected(library.mean), library, by_histogram=False)
    roi = refitted(roi, library.mean, (_WALLS,))
    scan = roi.scan

    grid, cells = scan.image.grid, list_cells(roi.region)
    priors = np.zeros((len(library.csf), *grid.shape), np.float32)
    for in_template, in_scan in zip(library.csf, priors, strict=True):
        pull_cells(roi.to_template, in_template, cells, grid, in_scan)
    nearby = gaussian(priors, _NEARBY_SIGMA_MM / grid.spacing_mm)
    prior = Image(priors[:-1].sum(axis=0), grid)
    share = _dark_enough(scan.image, prior, double(roi.clear))
    if scan.hidden is not None:
        share *= ~scan.hidden
    share *= ramp(nearby[:-1].sum(axis=0) / (nearby.sum(axis=0) + 0.01), *_SHARE_OF_NEARBY_CSF)

    # A black hole in the white matter is as dark, but lies apart.
    parts = connected_parts(Mask(share > 0.25, grid), 6).data
    joined = np.bincount(parts[prior.data > _CORE_SHARE], minlength=parts.max() + 1) > 0
    voxels = np.argwhere((share > 0) & (joined[parts] | (parts == 0)))
    shares = np.zeros((len(voxels), 1 + len(VENTRICLES)), np.float32)
    shares[np.arange(len(voxels)), 1 + nearby[:-1, *voxels.T].argmax(axis=0)] = share[*voxels.T]
    shares[:, 0] = 1 - share[*voxels.T]
    return Votes(grid, voxels, shares, values_of(VENTRICLES))


def _dark_enough(image: Image, prior: Image, clear: Array) -> Array:
    low, high = _BRIGHTEST
    seen = gaussian(image.data, _NOISE_SIGMA_MM / image.grid.spacing_mm)
    limit = (
        low + (high - low) * prior.data - _STRICTER_BY_LESIONS * (1 - clear) * (1 - prior.data**2)
    )
    return ramp(limit - seen, -_EDGE, _EDGE)
