"""Gives a scan the atlases' brightness, so that the two can be compared voxel by voxel."""

from dataclasses import replace

import numpy as np

from bids_lesionsim.imaging.filters import double, gaussian, halve, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.registration.working import WorkingScan

# On the scale where white matter is 1. Pairs are a ramp's start and end.
_GREY_OR_WHITE = (0.5, 0.65)
_IN_BRAIN = (0.05, 0.2)
_MID_TISSUE = 0.85
# Large ventricles alone make fluid this much darker than the atlases' thin, blurred ones.
_TOO_DARK_FOR_AGE = (0.1, 0.2)
_FLUID_PERCENTILE = 3
_LARGEST_LIFT = 0.35
# Brightnesses, and the share of the lift that each gets. Such scans also squeeze grey up to white.
_LIFT_CURVE = ((0.2, 0.72, 0.85, 1.0), (1, 0, -0.15, 0))
_SHADING_SIGMA_MM = 10.0


def lifted(scan: WorkingScan, expected: Array, region: Array) -> WorkingScan:
    """The scan with its fluid as bright as that of `expected`, if it was much darker.

    Some sequences make fluid black. Tissue that shares a voxel with it would then pass for fluid.
    """
    seen, wanted = halve(scan.image.data), halve(expected)
    inside = region & (wanted > np.mean(_IN_BRAIN))
    gap = np.diff(np.percentile([seen[inside], wanted[inside]], _FLUID_PERCENTILE, axis=1))
    lift = min((gap * ramp(gap, *_TOO_DARK_FOR_AGE)).item(), _LARGEST_LIFT)
    if lift <= 0:
        return scan
    shares = np.interp(scan.image.data, *_LIFT_CURVE) * ramp(expected, *_IN_BRAIN)
    return replace(scan, image=scan.image.with_data(scan.image.data + lift * shares))


def levelled(scan: WorkingScan, expected: Array, region: Array) -> WorkingScan:
    """The scan with the contrast and shading of `expected`, fitted where the two agree.

    A heavy lesion load skews any scale that is taken from the scan alone.
    """
    wanted = halve(expected)
    miss, tone = halve(scan.image.data) - wanted, wanted - np.float32(_MID_TISSUE)
    usable = scan.trust.data * region * ramp(wanted, *_GREY_OR_WHITE)
    sigma = _SHADING_SIGMA_MM / scan.trust.grid.spacing_mm
    fit = np.zeros_like(miss)
    for tolerance in (0.4, 0.15, 0.1):
        weights = usable * np.maximum(1 - ((miss - fit) / tolerance) ** 2, 0) ** 2
        sums = gaussian(np.stack([weights, weights * tone, weights * miss]), sigma)
        mean_tone, mean_miss = sums[1:] / (sums[0] + 1e-3)
        contrast = weights * (tone - mean_tone)
        slope = np.clip((contrast * miss).sum() / ((contrast * tone).sum() + 1e-6), -0.2, 1)
        offset = mean_miss - slope * mean_tone
        fit = offset + slope * tone
    data = scan.image.data
    level = (data - double(offset) - _MID_TISSUE) / (1 + slope) + _MID_TISSUE
    image = scan.image.with_data(data + (level - data) * ramp(data, 0, _GREY_OR_WHITE[0]))
    return WorkingScan(image, scan.trust, scan.hidden)
