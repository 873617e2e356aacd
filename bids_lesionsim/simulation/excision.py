"""Takes one lesion and its surround out of a scan, and leaves the anatomy and noise behind."""

from collections.abc import Mapping

import numpy as np

from bids_lesionsim.anatomy.tissue import CSF, GM
from bids_lesionsim.imaging.filters import dilate, gaussian, ramp
from bids_lesionsim.imaging.grid import Array, Box
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.simulation.denoising import denoised
from bids_lesionsim.simulation.preparation import PreparedScan
from bids_lesionsim.simulation.tissue_scale import Rescaled

# Makes up for the blur of linear interpolation.
_SHARPENING = 1.5
_EDGE_SIGMA_MM = 1.0
_SURROUND_SIGMA_MM = 2.0
# The share of white matter around a voxel, above which it is taken for neither cortex nor nucleus.
_AMID_WHITE = 0.7


def excise(
    scan: PreparedScan, images: Mapping[str, Rescaled], box: Box, lesion: Array
) -> dict[str, Image]:
    """A box of each image's departures, with grey matter, CSF and other lesions inpainted.

    `lesion` is the drawn mask in that box. An empty one gives white matter alone.
    """
    spacing_mm, tissue = scan.grid.spacing_mm, scan.tissue.data[box]
    beside_csf = dilate((tissue <= CSF) & ~lesion, 1)
    kept = lesion | scan.white_matter.data[box]
    # Dirty white matter is often classed as grey. Unlike cortex, it lies amid white matter.
    dirty = (tissue == GM) & (gaussian(kept, _SURROUND_SIGMA_MM / spacing_mm) > _AMID_WHITE)
    if scan.lesions is not None:
        kept |= dirty & ~beside_csf & ~scan.lesions.data[box]
    near = np.maximum(lesion, ramp(gaussian(lesion, _EDGE_SIGMA_MM / spacing_mm), 0.03, 0.2))
    # A lesion runs on into the donor's ventricle, so that it reaches the host's.
    onward = ramp(gaussian(lesion, _SURROUND_SIGMA_MM / spacing_mm), 0.01, 0.1)
    onward *= beside_csf & ~kept

    excised = {}
    for suffix, rescaled in images.items():
        image, known = rescaled.departures.crop(box), kept & rescaled.covered[box]
        # These voxels are part CSF. Set down off the host's ventricle, they would be dark specks.
        image = image.with_data(np.where(beside_csf, image.data.clip(rescaled.grey), image.data))
        sharp = np.where(
            known,
            denoised(image, known, rescaled.noise, _SHARPENING),
            _local_mean(image, known, _EDGE_SIGMA_MM),
        )
        # Since a graft only darkens, fine texture in the surround would darken it on average.
        result = _local_mean(image, (1 - near) * known, _SURROUND_SIGMA_MM)
        result += near * (sharp - result)
        result += onward * (_local_mean(image, known, _SURROUND_SIGMA_MM) - result)
        excised[suffix] = image.with_data(result)
    return excised


def _local_mean(departures: Image, weights: Array, sigma_mm: float) -> Array:
    """Far from any voxel with weight, this tends to white matter."""
    sigma = sigma_mm / departures.grid.spacing_mm
    return gaussian(departures.data * weights, sigma) / (gaussian(weights, sigma) + 0.02)
