"""The default matching: a lesion and its surround, as the host's scanner would have shown them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bids_lesionsim.anatomy.tissue import GM, WM
from bids_lesionsim.imaging.filters import gaussian, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.morphology import widen, within
from bids_lesionsim.imaging.resample import sample
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation import blending
from bids_lesionsim.simulation.denoising import denoised, noise_level
from bids_lesionsim.simulation.dictionary import LesionDictionary
from bids_lesionsim.simulation.excision import excise
from bids_lesionsim.simulation.preparation import T1W, PreparedScan
from bids_lesionsim.simulation.shapes import Shape, pull_averaged
from bids_lesionsim.simulation.tissue_scale import Rescaled, rescale

_CORRECTION_SIGMA_MM = 0.4
_LEAST_COVERED = 0.98
_FILM_SIGMA_MM = 1.0
# Noise varies across a scan, and all of the host's is to be kept.
_HOST_NOISE_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class LocalMatch:
    """`scan` gives the patches. A donor comes with its `dictionary`, and a sham has none."""

    host: PreparedScan
    scan: PreparedScan
    dictionary: LesionDictionary | None
    settings: Settings
    images: Mapping[str, Rescaled]
    host_noise: Mapping[str, float]

    @classmethod
    def of(
        cls,
        scan: PreparedScan,
        host: PreparedScan,
        settings: Settings,
        dictionary: LesionDictionary | None,
    ) -> Self:
        """Takes the contrasts that both scans have."""
        images, host_noise = {}, {}
        for suffix, healthy in host.images.items():
            if suffix in scan.images:
                images[suffix] = rescale(scan, host, suffix)
                white = host.white_matter.data & (healthy.data != 0)
                host_noise[suffix] = _HOST_NOISE_MARGIN * noise_level(healthy, white)
        return cls(host, scan, dictionary, settings, images, host_noise)

    def patch(self, shape: Shape) -> blending.Patch:
        box, grid = shape.box, shape.visible.grid
        values = {}
        for suffix, excised in self._excised(shape).items():
            rescaled, healthy = self.images[suffix], self.host.images[suffix].data[box]
            pulled = pull_averaged(excised, shape.transform, grid)
            pulled = (pulled + self._correction(shape, rescaled, excised)).clip(rescaled.darkest)
            # Only the host's local mean is moved, so its noise stays.
            change = (1 + pulled) * rescaled.host_white.data[box]
            change -= denoised(Image(healthy, grid), healthy != 0, self.host_noise[suffix])
            if suffix == T1W:
                change = change.clip(-healthy.clip(0), 0)
            else:
                # A black hole is dark on FLAIR too.
                change = np.where(shape.visible.data, change, change.clip(0))
            # Where either scan is blank, as beyond a thin FLAIR slab, there is nothing to graft.
            values[suffix] = np.where((pulled == 0) | (healthy == 0), healthy, healthy + change)
        return blending.Patch(shape.lesion, box, shape.visible, values, self._weights(shape))

    def _excised(self, shape: Shape) -> Mapping[str, Image]:
        if self.dictionary is None or shape.in_donor is None:
            return self._white_matter_alone
        box = widen(shape.in_donor, blending.margin_mm(self.settings), self.scan.grid)
        return excise(self.scan, self.images, box, self.dictionary.drawn.data[box] == shape.lesion)

    @cached_property
    def _white_matter_alone(self) -> Mapping[str, Image]:
        box = self.scan.grid.box_around(self.scan.brain.data)
        return excise(self.scan, self.images, box, np.zeros_like(self.scan.brain.data[box]))

    def _correction(self, shape: Shape, rescaled: Rescaled, excised: Image) -> Array | float:
        """Restores the lesion's mean after interpolation. What thick slices take stays lost."""
        if self.dictionary is None or shape.in_donor is None:
            return 0.0
        visible = shape.visible
        in_donor = self.dictionary.lesions.data[shape.in_donor] == shape.lesion
        before = rescaled.departures.data[shape.in_donor][in_donor]
        # A lesion that runs out of a thin FLAIR slab has no mean to restore.
        if rescaled.covered[shape.in_donor][in_donor].mean() < _LEAST_COVERED:
            return 0.0
        centres_mm = visible.grid.to_world(np.argwhere(visible.data))
        after = sample(excised, shape.transform.map_points(centres_mm))
        sigma = _CORRECTION_SIGMA_MM / visible.grid.spacing_mm
        inside = gaussian(visible.data, sigma) * visible.data
        return inside * float((before.mean() - after.mean()) / inside[visible.data].mean())

    def _weights(self, shape: Shape) -> Array:
        """The drawn lesion may cover grey matter. Its surround changes white matter alone."""
        drawn, tissue = shape.drawn, self.host.tissue.data[shape.box]
        spacing_mm = drawn.grid.spacing_mm
        surround = gaussian(
            within(drawn, blending.SURROUND_MM).data, blending.SURROUND_SIGMA_MM / spacing_mm
        )
        # A film classed as grey, as along the ventricles, is part white matter and part CSF.
        # Left alone, it would show as a bright line.
        solid = ramp(gaussian(tissue == GM, _FILM_SIGMA_MM / spacing_mm), 0.5, 0.7)
        white = ((tissue == WM) + (tissue == GM) * (1 - solid)) * self.host.brain.data[shape.box]
        lesion = blending.blurred_mask(drawn, shape.box, self.host, self.settings) * drawn.data
        return np.maximum(lesion, surround * white)
