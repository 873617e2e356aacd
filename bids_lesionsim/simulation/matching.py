"""Brings a donor's intensities to the host's: by the white matter nearby, or by histogram."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bids_lesionsim.anatomy.tissue import CSF
from bids_lesionsim.imaging.bias_field import bias_field_of
from bids_lesionsim.imaging.grid import Array, Box
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.simulation import measures
from bids_lesionsim.simulation.blending import Patch, blend_weights
from bids_lesionsim.simulation.preparation import T1W, PreparedScan

_HISTOGRAM_LEVELS = 1024
_DECILES = 9
# A wide blur cannot be made up for without giving the lesion a core that it never had.
_GAIN_LIMITS = 0.5, 1.5


@dataclass(frozen=True, eq=False)
class Source:
    """Another scan's images, matched to the host as a whole but still on their own grid.

    Under local matching they are fractions of their own white matter, which `bias_fields`, the
    host's white matter, turns into the host's intensities.
    """

    host: PreparedScan
    settings: Settings
    images: Mapping[str, Image]
    bias_fields: Mapping[str, Image]

    @classmethod
    def matched(cls, scan: PreparedScan, host: PreparedScan, settings: Settings) -> Self:
        """Takes the contrasts that both scans have."""
        images, bias_fields = {}, {}
        for suffix in (suffix for suffix in host.images if suffix in scan.images):
            image = scan.images[suffix]
            image = image.with_data(image.data * scan.brain.data)
            if settings.matching == "histogram":
                images[suffix] = match_histogram(image, scan.brain, host.images[suffix], host.brain)
            else:
                images[suffix] = image.with_data(
                    image.data / _white_matter_level(scan, suffix).data
                )
                bias_fields[suffix] = _white_matter_level(host, suffix)
        return cls(host, settings, images, bias_fields)

    def cut(self, lesion: int, box: Box, mask: Mask, transform: Linear | Warp) -> Patch:
        """The patch that `transform` brings to a box of the host."""
        values = {}
        for suffix, image in self.images.items():
            healthy = self.host.images[suffix].data[box]
            pulled = transform.pull(image, mask.grid).data
            if self.bias_fields:
                pulled = pulled * self.bias_fields[suffix].data[box]
            # Where either scan is blank, as beyond a thin FLAIR slab, there is nothing to graft.
            values[suffix] = np.where((pulled == 0) | (healthy == 0), healthy, pulled)
        return Patch(lesion, box, mask, values)

    def with_contrast(self, patch: Patch, contrasts: Mapping[str, float]) -> Patch:
        """Under local matching, scale a patch so that it has these contrasts once blended.

        Interpolation and the blurred mask both fade a small lesion, and this makes up for it.
        """
        if self.settings.matching != "local":
            return patch
        box, inside = patch.box, patch.mask.data
        around = measures.surroundings(patch.mask, self.host.white_matter.data[box])
        weights = blend_weights(patch.mask, box, self.host, self.settings)[inside]
        scaled = {}
        for suffix, values in patch.values.items():
            healthy = self.host.images[suffix].data[box]
            wanted = contrasts[suffix] * measures.level(healthy, around)
            from_patch = wanted - float(np.mean((1 - weights) * healthy[inside]))
            darkest = self._csf_level if suffix == T1W else 0.0
            gain = _gain(values[inside], darkest, weights, from_patch)
            scaled[suffix] = _floored(gain * values, darkest)
        return replace(patch, values=scaled)

    @cached_property
    def _csf_level(self) -> float:
        """A donor's black holes can be darker than anything that the host's sequence shows."""
        csf = self.host.images[T1W].data[self.host.tissue.data == CSF]
        # Most of the class is part grey matter.
        return max(float(np.percentile(csf, 25)), 0.0) if csf.size else 0.0


def match_histogram(image: Image, brain: Mask, reference: Image, reference_brain: Mask) -> Image:
    """Nyúl's piecewise linear map between the deciles of two brains; zero outside the brain."""
    import SimpleITK as sitk

    matcher = sitk.HistogramMatchingImageFilter()
    matcher.SetNumberOfThreads(1)
    matcher.SetNumberOfHistogramLevels(_HISTOGRAM_LEVELS)
    matcher.SetNumberOfMatchPoints(_DECILES)
    # That threshold stands in for a brain mask, and here only brain voxels are handed over.
    matcher.ThresholdAtMeanIntensityOff()
    matched = matcher.Execute(
        sitk.GetImageFromArray(image.data[brain.data][None]),
        sitk.GetImageFromArray(reference.data[reference_brain.data][None]),
    )
    data = np.zeros_like(image.data)
    data[brain.data] = sitk.GetArrayFromImage(matched)[0]
    return image.with_data(data)


def _white_matter_level(scan: PreparedScan, suffix: str) -> Image:
    image, white = scan.images[suffix], scan.white_matter
    return bias_field_of(image, white.with_data(white.data & (image.data > 0)))


def _floored(values: Array, darkest: float) -> Array:
    """A smooth maximum: a hard one would leave a black hole flat, with no texture."""
    positive = values.clip(0)
    return np.cbrt(positive * positive * positive + darkest**3)


def _gain(values: Array, darkest: float, weights: Array, wanted_mean: float) -> float:
    """The factor on `values` at which their weighted mean, none below `darkest`, is as wanted."""
    if math.isnan(wanted_mean):
        return 1.0
    low, high = _GAIN_LIMITS
    while high - low > 1e-4:
        middle = (low + high) / 2
        if np.mean(weights * _floored(middle * values, darkest)) < wanted_mean:
            low = middle
        else:
            high = middle
    return (low + high) / 2
