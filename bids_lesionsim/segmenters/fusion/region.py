"""A part of a scan, as it was acquired and as it is compared with the atlases."""

from dataclasses import dataclass, replace

import numpy as np

from bids_lesionsim.errors import ToolFailedError
from bids_lesionsim.imaging.filters import double
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.acquisition import Acquisition
from bids_lesionsim.registration.nonrigid import list_cells, pull_cells
from bids_lesionsim.registration.transforms import Warp
from bids_lesionsim.registration.working import WorkingScan
from bids_lesionsim.segmenters.fusion.enhancement import (
    enhancing_voxels,
    unenhanced,
)
from bids_lesionsim.segmenters.fusion.library import Library
from bids_lesionsim.segmenters.fusion.normalisation import (
    Contrast,
    csf_level,
    fit_intensities,
    histogram_matched,
)
from bids_lesionsim.segmenters.fusion.thick_slices import Slices

_MARGIN_CELLS = 2
_LEAST_SHARE = 0.15


@dataclass(frozen=True)
class RegionOfInterest:
    """The cells to work on, and their way to the template.

    `acquired` has the scanner's contrast, and `scan` the atlases' once `normalised` has fitted
    `contrast`. `clear` runs from 0, for cells near what looks like a lesion, to 1. So does
    `enhancement`, from a plain scan to one with gadolinium, and `unclear`, from a scan that shows
    its outlines well to one whose slices are both thick and noisy.
    """

    acquired: Array
    scan: WorkingScan
    region: Array
    clear: Array
    to_template: Warp
    slices: Slices
    enhancement: float = 0.0
    unclear: float = 0.0
    contrast: Contrast | None = None

    @property
    def acquisition(self) -> Acquisition | None:
        if self.contrast is None:
            return None
        csf, grey, *_ = (self.contrast.levels / self.contrast.levels[-1]).tolist()
        thickness_mm = self.slices.thickness * float(self.scan.image.grid.spacing_mm[0])
        return Acquisition(csf, grey, self.enhancement > 0.5, thickness_mm)

    def near(self, share: Image, reach_mm: float) -> "RegionOfInterest":
        """The part around something that has this share of each of the template's cells."""
        return self.around(self.likely(share), reach_mm)

    def around(self, cells: Mask, reach_mm: float) -> "RegionOfInterest":
        """A smaller region, in a box of its own."""
        region = within(cells, reach_mm).data
        box = cells.grid.box_around(region, _MARGIN_CELLS * cells.grid.spacing_mm[0])
        scan = self.scan.crop(box)
        return replace(
            self,
            acquired=self.acquired[tuple(slice(2 * part.start, 2 * part.stop) for part in box)],
            scan=scan,
            region=region[box],
            clear=self.clear[box],
            to_template=self.to_template.on_grid(scan.trust.grid),
        )

    def expected(self, template: WorkingScan) -> Array:
        """The template within the region, and the scan itself beyond it."""
        seen = self.scan.image.data.copy()
        warp = self.to_template.on_grid(self.scan.trust.grid)
        pull_cells(warp, template.image, list_cells(self.region), self.scan.image.grid, seen)
        return seen

    def normalised(
        self,
        expected: Array,
        library: Library,
        *,
        by_bias_field: bool = True,
        by_histogram: bool = True,
    ) -> "RegionOfInterest":
        """With the scan as the atlases' scanner would have shown it, given what they expect."""
        image, inside = self.scan.image.with_data, double(self.region)
        ventricles = double(self.likely(library.template_ventricles).data)
        trust = self.scan.trust.data * self.region * self.clear
        csf = csf_level(image(self.acquired), ventricles), library.csf_level
        slices = self.slices.deconvolution(self.scan.image.grid)
        sharp = image(slices.sharpened(self.acquired))
        contrast, bias = fit_intensities(sharp, expected, trust, csf)

        data, rescaled = self.acquired / (bias if by_bias_field else 1), contrast.from_csf_to_white
        if self.enhancement:
            found = enhancing_voxels(
                image(rescaled(data)), rescaled(contrast.from_atlases(expected))
            )
            plain = contrast.from_atlases(unenhanced(image(expected)))
            data += self.enhancement * found * inside * (plain - data)

        data = contrast.to_atlases(slices.sharpened(data)) * (self.acquired > 0)
        data += slices.lost_detail(np.where(inside, expected, data))
        if by_histogram:
            data = histogram_matched(image(data), expected, trust > 0.5, library.csf_level)
        scan = replace(self.scan, image=image(data))
        return replace(self, scan=scan, contrast=contrast)

    def likely(self, share: Image) -> Mask:
        here = self.to_template.pull(share, self.scan.trust.grid)
        if not (here.data > _LEAST_SHARE).any():
            raise ToolFailedError(
                "`fusion` found no place for the deep structures. Check that the scan is a T1w "
                "image of a whole brain, and that the atlases all label the same structures."
            )
        return Mask(here.data > _LEAST_SHARE, here.grid)
