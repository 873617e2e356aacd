"""Intensity normalisation to the atlases, so that the two can be compared voxel by voxel."""

from dataclasses import replace

import numpy as np

from bids_lesionsim.imaging.filters import double, gaussian, halve, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.registration.working import WorkingScan

# On the scale where white matter is 1. Pairs are a ramp's start and end.
_GREY_OR_WHITE = (0.5, 0.65)
_IN_BRAIN = (0.05, 0.2)
_MID_TISSUE = 0.85
# Large ventricles alone make CSF this much darker than the atlases' thin, blurred ones.
_TOO_DARK_FOR_AGE = (0.1, 0.2)
_CSF_PERCENTILE = 3
_LARGEST_SHIFT = 0.35
# Brightnesses, and the share of the shift that each gets. Such scans also push grey towards white.
_SHIFT_CURVE = ((0.2, 0.72, 0.85, 1.0), (1, 0, -0.15, 0))
_BIAS_FIELD_SIGMA_MM = 10.0


def csf_brightened(scan: WorkingScan, expected: Array, region: Array) -> WorkingScan:
    """The scan with its CSF as bright as that of `expected`, if it was much darker.

    Some sequences make CSF black. Tissue that shares a voxel with it would then pass for CSF.
    """
    seen, wanted = halve(scan.image.data), halve(expected)
    inside = region & (wanted > np.mean(_IN_BRAIN))
    gap = np.diff(np.percentile([seen[inside], wanted[inside]], _CSF_PERCENTILE, axis=1))
    shift = min((gap * ramp(gap, *_TOO_DARK_FOR_AGE)).item(), _LARGEST_SHIFT)
    if shift <= 0:
        return scan
    shares = np.interp(scan.image.data, *_SHIFT_CURVE) * ramp(expected, *_IN_BRAIN)
    return replace(scan, image=scan.image.with_data(scan.image.data + shift * shares))


def normalised(scan: WorkingScan, expected: Array, region: Array) -> WorkingScan:
    """The scan with the contrast and bias field of `expected`, fitted where the two agree.

    A heavy lesion load skews any scale that is taken from the scan alone.
    """
    wanted = halve(expected)
    miss, intensity = halve(scan.image.data) - wanted, wanted - np.float32(_MID_TISSUE)
    usable = scan.trust.data * region * ramp(wanted, *_GREY_OR_WHITE)
    sigma = _BIAS_FIELD_SIGMA_MM / scan.trust.grid.spacing_mm
    fit = np.zeros_like(miss)
    for tolerance in (0.4, 0.15, 0.1):
        weights = usable * np.maximum(1 - ((miss - fit) / tolerance) ** 2, 0) ** 2
        sums = gaussian(np.stack([weights, weights * intensity, weights * miss]), sigma)
        mean_intensity, mean_miss = sums[1:] / (sums[0] + 1e-3)
        contrast = weights * (intensity - mean_intensity)
        slope = np.clip((contrast * miss).sum() / ((contrast * intensity).sum() + 1e-6), -0.2, 1)
        offset = mean_miss - slope * mean_intensity
        fit = offset + slope * intensity
    data = scan.image.data
    level = (data - double(offset) - _MID_TISSUE) / (1 + slope) + _MID_TISSUE
    image = scan.image.with_data(data + (level - data) * ramp(data, 0, _GREY_OR_WHITE[0]))
    return WorkingScan(image, scan.trust, scan.hidden)
