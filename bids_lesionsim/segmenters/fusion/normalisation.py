"""Intensity normalisation to the atlases, so that the two can be compared voxel by voxel.

Any T1w contrast orders CSF, grey and white matter alike, so one rising curve takes it to the
atlases'. The curve and the bias field are fitted in turn, where scan and atlases agree.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bids_lesionsim.imaging.filters import double, gaussian, halve, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image

# On the atlases' scale, where white matter is 1. Pairs are a ramp's start and end.
_TISSUE_LEVELS, _LEVEL_WIDTH = (0.66, 0.8, 0.98), 0.05
_GREY_OR_WHITE = (0.5, 0.65)
_EDGE = (0.03, 0.08)
_TOLERANCES = (0.5, 0.18, 0.12)
_BRIGHTEST = 1.25
_BIAS_FIELD_SIGMA_MM = 12.0
_CSF_PERCENTILE, _CSF_SIGMA_MM = 3, 0.6
# A scan with next to no contrast would otherwise have its noise stretched without bound.
_STEEPEST = 5.0
_PERCENTILES = (2, 4, 7, 11, 17, 25, 35, 50, 70, 85)
# A mean of atlases is about this much smoother than one scan.
_MEAN_SIGMA_MM = 0.5
_LARGEST_MISFIT = 0.15
_MEDIAN_BEND_OF_NOISE = 0.6745 * 6**0.5


@dataclass(frozen=True)
class Contrast:
    """A scan's rising `levels` from CSF to white matter, and the atlases' for the same tissues."""

    levels: Array
    atlas_levels: Array

    def to_atlases(self, values: Array) -> Array:
        return _curve(values, self.levels, self.atlas_levels).clip(0, _BRIGHTEST)

    def from_atlases(self, values: Array) -> Array:
        return _curve(values, self.atlas_levels, self.levels)

    def from_csf_to_white(self, values: Array) -> Array:
        """The scan's values, rescaled so that CSF is 0 and white matter 1."""
        csf, *_, white = self.levels.tolist()
        return (values - csf) / (white - csf)


def noise_over_contrast(scan: Array, white: Array, contrast: Contrast) -> float:
    """White matter's noise along its noisiest axis, over the step from grey to white matter."""
    # Between every other voxel, since interpolation hides noise from nearer neighbours.
    sparse = scan[::2, ::2, ::2]
    bends = (abs(ndimage.correlate1d(sparse, (1, -2, 1), axis)[white]) for axis in range(3))
    _, grey, _, brightest = contrast.levels
    return float(max(map(np.median, bends)) / _MEDIAN_BEND_OF_NOISE / (brightest - grey))


def csf_level(image: Image, ventricles: Array) -> float:
    """The darkest part of the ventricles is pure CSF, however small they are."""
    box = image.grid.box_around(ventricles, 2 * _CSF_SIGMA_MM)
    smooth = gaussian(image.data[box], _CSF_SIGMA_MM / image.grid.spacing_mm)
    return float(np.percentile(smooth[ventricles[box]], _CSF_PERCENTILE))


def fit_intensities(
    scan: Image, expected: Array, trust: Array, csf: tuple[float, float]
) -> tuple[Contrast, Array]:
    """The contrast and the bias field under which `expected` looks like `scan`.

    `trust` lies on the grid of cells, and `csf` is its level in the scan and in the atlases.
    """
    seen, wanted = halve(scan.data), halve(expected)
    weights = usable = trust * ramp(wanted, *_GREY_OR_WHITE)
    # Edges mix tissues, in shares that change with atrophy and with the thickness of slices.
    spread = np.sqrt(np.maximum(halve(expected**2) - wanted**2, 0)) / scan.grid.spacing_mm[0]
    flat = 1.02 - ramp(spread, *_EDGE)
    tissues = [
        np.flatnonzero((abs(wanted - level) < _LEVEL_WIDTH) & (usable > 0))
        for level in _TISSUE_LEVELS
    ]
    bias = np.ones_like(seen)
    for tolerance in _TOLERANCES:
        unbiased, say = seen / bias, weights * flat
        medians = [
            [_median(image.take(cells), say.take(cells), usual) for image in (unbiased, wanted)]
            for cells, usual in zip(tissues, _TISSUE_LEVELS, strict=True)
        ]
        levels, atlas_levels = np.array([csf, *medians]).T
        contrast = Contrast(_rising(levels, atlas_levels), atlas_levels)
        miss = (contrast.to_atlases(unbiased) - wanted) / tolerance
        weights = usable * np.maximum(1 - miss**2, 0) ** 2
        bias = _smooth_ratio(seen, contrast.from_atlases(wanted), weights, 2 * scan.grid.spacing_mm)
    return contrast, double(bias)


def histogram_matched(scan: Image, expected: Array, usable: Array, csf: float) -> Array:
    """Straightens what the tissues' levels leave of a curve, above all between CSF and grey.

    Places that the atlases do not fit, such as a wide sulcus, have no say.
    """
    per_mm = 1 / scan.grid.spacing_mm
    misfit = gaussian(halve(scan.data - expected), per_mm)
    chosen = double(usable & (abs(misfit) < _LARGEST_MISFIT)) & (scan.data > 0) & (expected > csf)
    if not chosen.any():
        return scan.data
    seen, wanted = (
        np.percentile(image[chosen][::3], _PERCENTILES)
        for image in (gaussian(scan.data, _MEAN_SIGMA_MM * per_mm), expected)
    )
    above = seen > csf
    shifts = np.interp(np.arange(256) / 200, [csf, *seen[above]], [0, *(wanted - seen)[above]])
    return scan.data + np.float32(shifts).take((scan.data * 200).clip(0, 255).astype(np.uint8))


def _median(values: Array, weights: Array, usual: float) -> float:
    if not values.size:
        return usual
    return float(np.quantile(values, 0.5, weights=weights + 1e-6, method="inverted_cdf"))


def _rising(levels: Array, atlas_levels: Array) -> Array:
    steps = np.maximum(np.diff(levels), np.diff(atlas_levels) / _STEEPEST)
    return levels[-1] - np.append(np.cumsum(steps[::-1])[::-1], 0)


def _smooth_ratio(seen: Array, predicted: Array, weights: Array, spacing_mm: Array) -> Array:
    """By least squares in a wide window, on voxels twice as large; 1 where nothing counts."""
    sums = np.stack([seen, predicted]) * (weights * predicted)
    sums = halve(np.pad(sums, [(0, 0), *((0, size % 2) for size in seen.shape)]))
    sums = gaussian(sums, _BIAS_FIELD_SIGMA_MM / (2 * spacing_mm)) + 1e-3
    return gaussian(double(sums[0] / sums[1]), 1)[tuple(map(slice, seen.shape))]


def _curve(values: Array, knots: Array, heights: Array) -> Array:
    """Straight between the knots, and straight on beyond them."""
    slopes = np.diff(heights) / np.diff(knots)
    result = float(heights[0]) + float(slopes[0]) * (values - float(knots[0]))
    for knot, bend in zip(knots[1:-1].tolist(), np.diff(slopes).tolist(), strict=True):
        result += bend * np.maximum(values - knot, 0)
    return result
