"""The paper's matching: the donor's own voxels, with the host's histogram."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation.blending import Patch, blurred_mask
from bids_lesionsim.simulation.preparation import PreparedScan
from bids_lesionsim.simulation.shapes import Shape

_HISTOGRAM_LEVELS = 1024
_DECILES = 9


@dataclass(frozen=True, eq=False)
class HistogramMatch:
    """`images` are another scan's, on its own grid, in the contrasts that both scans have."""

    host: PreparedScan
    settings: Settings
    images: Mapping[str, Image]

    @classmethod
    def of(cls, scan: PreparedScan, host: PreparedScan, settings: Settings) -> Self:
        images = {
            suffix: match_histogram(scan.images[suffix], scan.brain, image, host.brain)
            for suffix, image in host.images.items()
            if suffix in scan.images
        }
        return cls(host, settings, images)

    def patch(self, shape: Shape) -> Patch:
        box, mask = shape.box, shape.visible
        values = {}
        for suffix, image in self.images.items():
            healthy = self.host.images[suffix].data[box]
            pulled = shape.transform.pull(image, mask.grid).data
            # Where either scan is blank, as beyond a thin FLAIR slab, there is nothing to graft.
            values[suffix] = np.where((pulled == 0) | (healthy == 0), healthy, pulled)
        return Patch(
            shape.lesion, box, mask, values, blurred_mask(mask, box, self.host, self.settings)
        )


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
