"""Turns what the atlases expect under lesions into what this scan would have shown.

Training is self-supervised. The scan's mask is shifted a little, onto visible tissue, and a
network is trained to fill that. So it learns the scan's contrast, and how its white matter and
ventricles' walls differ from the atlases'.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.filters import gaussian, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.segmenters.fusion.expected_tissue import REACH_MM
from bids_lesionsim.segmenters.network import Training

# A lesion's edge fades out beyond its mask, so the rim is trusted less than the rest.
_RIM_MM, _EDGE_SIGMA_MM = 1.5, 0.7
# Steps of the blurred mask, from well outside a lesion to its very edge.
_NEARNESS = (0.0, 0.003, 0.02, 0.07, 0.15, 0.25, 0.4, 1.0)
_SURROUNDINGS_MM = 4.0
_CONTRAST_PERCENTILES = (10, 70, 80)
_SHIFT_MM = 3.0
_DIRECTIONS = ((1, 1, 1), (-1, -1, -1), (1, -1, -1), (-1, 1, 1), (-1, 1, -1), (1, -1, 1))
_ENOUGH_SAMPLES_MM3 = 30_000
_VOXELS_A_STEP, _MOST_STEPS = 10, 1000
# Shares of the white matter's brightness.
_DARKEST_TISSUE, _DULL_WHITE = 0.58, 0.9
_LEAST_CONTRAST = 0.05
_FILL_RANGE = (0.5, 1.2)
_ANSWER_UNIT = 0.1
# Noise cannot be the scan's own, so all of it is error. A little is enough to look like tissue.
_GRAIN = 0.4


@dataclass(frozen=True)
class LesionContext:
    """The lesions and what lies near them, on the scale where white matter is 1.

    `beyond_rim` leaves out the lesions and their rims.
    """

    seen: Array
    expected: Array
    usable: Array
    lesions: Mask
    beyond_rim: Array


def inpainted(expected: Image, t1w: Image, brain: Mask, lesions: Mask) -> Array:
    """The values for the lesions' voxels."""
    box = t1w.grid.box_around(lesions.data, REACH_MM)
    t1w, brain, lesions = t1w.crop(box), brain.crop(box), lesions.crop(box)
    beyond_rim = ~within(lesions, _RIM_MM).data
    around = within(lesions, _SURROUNDINGS_MM).data & beyond_rim & brain.data & (t1w.data > 0)
    if not around.any():
        raise InputError("The lesion mask has no tissue around it. Check that it fits the scan.")
    guess = resample(expected, t1w.grid).data
    (low, level, high), (dark, white, bright) = (
        np.percentile(values[around], _CONTRAST_PERCENTILES) for values in (guess, t1w.data)
    )
    contrast = ((bright - dark) / white + _LEAST_CONTRAST) / (high - low + _LEAST_CONTRAST)
    guess = (guess - level) * contrast + 1
    usable = within(lesions, REACH_MM).data & brain.data
    context = LesionContext(
        t1w.data / float(white), guess.astype(np.float32), usable, lesions, beyond_rim
    )
    filled = white * _predicted(context).clip(*_FILL_RANGE)
    filled += _GRAIN * _grain(t1w, around)[lesions.data]
    # A stray voxel of the mask must not put tissue in the air.
    return np.where(within(brain, _RIM_MM).data[lesions.data], filled, t1w.data[lesions.data])


def _predicted(context: LesionContext) -> Array:
    samples, sampled_mm3, fading = [], 0.0, _fading(context)
    for direction in _DIRECTIONS:
        samples.append(_training_samples(context, direction, fading))
        sampled_mm3 += len(samples[-1][0]) * context.lesions.grid.voxel_mm3
        if sampled_mm3 > _ENOUGH_SAMPLES_MM3 and len(samples) > 2:
            break
    wanted, features = (np.concatenate(parts) for parts in zip(*samples, strict=True))
    steps = min(len(wanted) // _VOXELS_A_STEP, _MOST_STEPS)
    training = Training(widths=(32, 16, 1), steps=steps, batch=256, rate=0.01, decay=0.1)
    # The loss is the absolute error, which a stray vessel or an unmasked lesion hardly sways.
    network = training.fit(features, lambda rows, answers: np.sign(answers - wanted[rows, None]))
    guess, features = _guess(context, context.seen, context.lesions, context.lesions.data)
    return guess + _ANSWER_UNIT * network.answer(features)[:, 0]


def _nearness(mask: Mask) -> Array:
    return gaussian(mask.data, _EDGE_SIGMA_MM / mask.grid.spacing_mm)


def _fading(context: LesionContext) -> Callable[[Array], Array]:
    """From a voxel's nearness to the mask, to how far it has darkened towards the lesions' level.

    It is measured, since masks are drawn loosely or tightly.
    """
    lesions = context.lesions.data
    in_white = context.usable & ~lesions & (context.expected > _DULL_WHITE)
    nearness, miss = (
        _nearness(context.lesions)[in_white],
        (context.seen - context.expected)[in_white],
    )
    depth = max(1 - float(np.median(context.seen[lesions])), _ANSWER_UNIT)
    steps = np.digitize(nearness, _NEARNESS)
    places, misses = (
        np.array([np.median(values[steps == step]) for step in np.unique(steps)] or [0])
        for values in (nearness, miss)
    )
    fades = ((misses[0] - misses) / depth).clip(0, 1)
    return lambda values: np.interp(values, places, fades, left=0)


def _training_samples(
    context: LesionContext, direction: tuple[int, int, int], fading: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """The right answers under a shifted mask, and their features."""
    lesions, seen = context.lesions, context.seen
    shift = np.maximum(np.rint(_SHIFT_MM / lesions.grid.spacing_mm), 1).astype(int) * direction
    mock = np.roll(lesions.data, shift, (0, 1, 2)) & context.usable & (seen > _DARKEST_TISSUE)
    known = mock & context.beyond_rim
    nearness = _nearness(lesions.with_data(mock & ~lesions.data))
    edge, faded = nearness > 0, seen.copy()
    faded[edge] -= fading(nearness[edge]) * (seen[edge] - np.median(seen[lesions.data])).clip(0)
    guess, features = _guess(context, faded, lesions.with_data(lesions.data | mock), known)
    return (seen[known] - guess) / _ANSWER_UNIT, features


def _guess(context: LesionContext, seen: Array, hidden: Mask, where: Array) -> tuple[Array, Array]:
    """A first guess at some hidden voxels, and a row of features for each."""
    places, per_mm = np.flatnonzero(where), 1 / hidden.grid.spacing_mm

    def blurred(data: Array, sigma_mm: float) -> Array:
        return gaussian(data, sigma_mm * per_mm).take(places)

    def local_means(weights: Array, sigma_mm: float, *values: Array) -> list[Array]:
        """How much of `weights` is near, and the mean of each of `values` there."""
        support = blurred(weights, sigma_mm)
        means = (blurred(value * weights, sigma_mm) / (support + 0.02) for value in values)
        return [3 * support, *(mean / _ANSWER_UNIT for mean in means)]

    near = within(hidden, _RIM_MM).data
    clear = context.usable & ~near
    whiteness = clear * ramp(context.expected, 0.85, 0.95) * ramp(seen, 0.55, 0.7)
    csf = (1 - ramp(seen, 0.35, 0.6)) * ~hidden.data
    miss, intensity = seen - context.expected, seen - np.float32(_DULL_WHITE)
    expected = context.expected.take(places)
    bias_field = local_means(whiteness, 4.0, miss)
    features = [
        8 * (expected - _DULL_WHITE),
        8 * (blurred(context.expected, 1.2) - _DULL_WHITE),
        *local_means(near & ~hidden.data, 0.8, miss, intensity),
        *local_means(clear, 1.0, miss, intensity),
        *local_means(clear, 2.2, miss, intensity),
        *local_means(whiteness, 1.5, miss),
        *bias_field,
        *(8 * blurred(csf, sigma_mm) for sigma_mm in (0.7, 1.6)),
    ]
    return expected + _ANSWER_UNIT * bias_field[1], np.column_stack(features)


def _grain(t1w: Image, around: Array) -> Array:
    """Noise as strong as the finest detail of the scan around the lesions."""
    noise = np.random.default_rng(0).standard_normal(t1w.grid.shape, np.float32)
    noise = gaussian(noise, 0.5)
    bright = around & (t1w.data >= np.median(t1w.data[around]))
    real, made = (np.median(np.abs(v - gaussian(v, 0.6))[bright]) for v in (t1w.data, noise))
    return noise * real / made
