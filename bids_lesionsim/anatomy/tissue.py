"""CSF, grey and white matter: a mixture of three Gaussians under a smooth bias field."""

from dataclasses import dataclass

import numpy as np

from bids_lesionsim.imaging.bias_field import Samples
from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image, Labels, Mask

ALGORITHM = 1

CSF, GM, WM = 1, 2, 3

# Held fixed: left free, white matter swallows the cortex of a scan with little contrast.
_SHARES = np.array([0.2, 0.44, 0.36])
_DENOISING_SIGMA_MM = 0.5
_ITERATIONS = 25
# The rest is in units of the brain's 85th percentile, which lies in white matter.
_BRIGHTEST_TISSUE = 1.4
_NARROWEST_CLASS = 0.01


@dataclass(frozen=True, eq=False)
class _Mixture:
    means: Array
    spreads: Array

    def memberships(self, values: Array) -> Array:
        """The chance of each class, shape (3, n)."""
        means, spreads = self.means[:, None], self.spreads[:, None]
        scores = np.log(_SHARES[:, None] / spreads) - 0.5 * ((values - means) / spreads) ** 2
        # A wide class must not win again on the far side of its neighbour's mean.
        scores[:-1][values > means[1:]] = -np.inf
        scores[1:][values < means[:-1]] = -np.inf
        chances = np.exp(scores - scores.max(axis=0))
        return chances / chances.sum(axis=0)

    def refitted(self, values: Array, memberships: Array) -> "_Mixture":
        # A class with no voxels keeps its mean.
        counts = memberships.sum(axis=1) + 1e-6
        means = (memberships @ values + 1e-6 * self.means) / counts
        variances = (memberships * (values - means[:, None]) ** 2).sum(axis=1) / counts
        return _Mixture(means, np.sqrt(variances).clip(_NARROWEST_CLASS))

    def thresholds(self) -> Array:
        """Where CSF ends, and where grey matter does."""
        values = np.linspace(self.means[0], self.means[2], 1000)
        classes = self.memberships(values).argmax(axis=0)
        return np.array([values[classes < rank].max(initial=values[0]) for rank in (1, 2)])


def classify_tissue(t1w: Image, brain: Mask, lesions: Mask | None = None) -> Labels:
    """Class every brain voxel by its brightness. `lesions` are classed, but not learned from."""
    box = brain.grid.box_around(brain.data)
    inside = brain.crop(box)
    values = gaussian(t1w.data[box], _DENOISING_SIGMA_MM / t1w.grid.spacing_mm)
    darkest, white = np.percentile(values[inside.data][::7], [0.5, 85]).tolist()
    zero = min(darkest, 0.0)
    values = (values - zero) / (white - zero)

    healthy = inside.data & (values < _BRIGHTEST_TISSUE)
    if lesions is not None:
        healthy &= ~lesions.data[box]
    mixture, bias = _fit(values, Samples.spread_over(inside.with_data(healthy)))

    values /= bias
    classes = inside.data.astype(np.uint8)
    for threshold in mixture.thresholds().tolist():
        classes += inside.data & (values > threshold)
    return Labels(classes, inside.grid).uncrop(box, t1w.grid)


def _fit(image: Array, samples: Samples) -> tuple[_Mixture, Array]:
    """Expectation-maximisation of the classes and the bias field, in turn."""
    observed = image[samples.voxels].astype(np.float64)
    mixture = _Mixture(np.array([0.3, 0.7, 1.0]), np.array([0.12, 0.1, 0.06]))
    bias = np.ones_like(observed)
    for _ in range(_ITERATIONS):
        corrected = observed / bias
        memberships = mixture.memberships(corrected)
        mixture = mixture.refitted(corrected, memberships)

        # CSF is too dark to show the bias.
        means, spreads = mixture.means[1:, None], mixture.spreads[1:, None]
        precisions = memberships[1:] * (means / spreads) ** 2 + 1e-9
        weights = precisions.sum(axis=0)
        coefficients = samples.fit(observed * (precisions / means).sum(axis=0) / weights, weights)
        coefficients /= np.mean(samples.terms @ coefficients)
        bias = (samples.terms @ coefficients).clip(0.1)
    return mixture, samples.field(coefficients)
