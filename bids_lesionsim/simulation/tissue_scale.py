"""Puts another scan's intensities on the host's own scale of CSF, grey and white matter."""

from dataclasses import dataclass

import numpy as np

from bids_lesionsim.anatomy.tissue import CSF, GM, WM
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.bias_field import bias_field_of
from bids_lesionsim.imaging.filters import dilate
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.simulation.denoising import noise_level
from bids_lesionsim.simulation.preparation import T1W, PreparedScan


@dataclass(frozen=True, eq=False)
class Rescaled:
    """One image of another scan, on its own grid, as the host's scanner would have shown it.

    `departures` are from white matter: -0.3 is 30% darker. `noise`, `darkest` and `grey` are in
    the same units. `covered` is where the image is not blank. `host_white` is how bright white
    matter is in each of the host's voxels.
    """

    departures: Image
    covered: Array
    noise: float
    darkest: float
    grey: float
    host_white: Image


def rescale(scan: PreparedScan, host: PreparedScan, suffix: str) -> Rescaled:
    image, brain = scan.images[suffix], scan.brain.data
    white, host_white = (_white_matter_level(each, suffix) for each in (scan, host))
    ratios = image.data[brain] / white.data[brain]
    darkest = grey = 0.0
    # Only on T1w do lesions lie between the tissues. Elsewhere the ratio to white matter is kept.
    if suffix == T1W:
        landmarks = _landmarks(host, host_white)
        ratios = np.interp(ratios, _landmarks(scan, white), landmarks)
        darkest, grey = max(float(landmarks[0]), 0.0), float(landmarks[2])
    data = np.zeros_like(image.data)
    data[brain] = ratios - 1
    departures, covered = image.with_data(data), brain & ((image.data != 0) | (suffix == T1W))
    noise = noise_level(departures, scan.white_matter.data & covered)
    return Rescaled(departures, covered, noise, darkest - 1, grey - 1, host_white)


def _white_matter_level(scan: PreparedScan, suffix: str) -> Image:
    image = scan.images[suffix]
    white = scan.white_matter.data & (image.data > 0)
    # At its border white matter is part grey, which would pass for a darker periphery. Coarse
    # voxels can leave too little that is not border.
    deep = white & ~dilate(~white, 1)
    enough = np.count_nonzero(deep) > np.count_nonzero(white) / 10
    return bias_field_of(image, Mask(deep if enough else white, image.grid))


def _landmarks(scan: PreparedScan, white: Image) -> Array:
    """Pure CSF, the three classes' medians, and as far above white matter as grey is below."""
    voxels = np.flatnonzero(scan.brain.data)[::7]
    if scan.lesions is not None:
        voxels = voxels[~scan.lesions.data.flat[voxels]]
    ratios = scan.images[T1W].data.flat[voxels] / white.data.flat[voxels]
    classes = scan.tissue.data.flat[voxels]
    csf, grey, white_matter = (ratios[classes == tissue] for tissue in (CSF, GM, WM))
    if not (csf.size and grey.size and white_matter.size):
        raise InputError(
            "CSF, grey and white matter were not all found in this host or its donor, so lesions "
            "cannot be put on its scale. Check that both scans are T1-weighted."
        )
    middle, high = np.median(grey), np.median(white_matter)
    return np.array([*np.percentile(csf, [5, 50]), middle, high, 2 * high - middle])
