"""What the atlases say that a scan would show where its lesions are."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.filters import gaussian, halve
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.registration.nonrigid import Stage, refine
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.segmenters.fusion.alignment import FINE, refitted, whole_brain
from bids_lesionsim.segmenters.fusion.lesions import lesions_inpainted
from bids_lesionsim.segmenters.fusion.library import PreparedAtlas, open_library
from bids_lesionsim.segmenters.fusion.region import RegionOfInterest
from bids_lesionsim.workflow.workspace import Workspace

REACH_MM = 6.0
_EACH_ATLAS = Stage(3, 30, gain=2.0)
_FIT_SIGMA_CELLS = 1.5
_LEAST_MISFIT = 0.02**2


def expected_tissue(
    scan: RegistrationInput, atlases: Sequence[Atlas], workspace: Workspace
) -> Image:
    """In and around the voxels that `scan` ignores, on the working grid and brightness scale.

    It is the mean of the registered atlases, each weighted by how well it fits nearby.
    """
    with ThreadPoolExecutor(workspace.threads) as pool:
        library = open_library(atlases, workspace.cache, pool)
        brain = whole_brain(scan, library)
        if not _hidden(brain).data.any():
            raise InputError("The lesion mask lies outside the brain. Check that it fits the scan.")
        # The contrast is fitted on the structures too: there may be no CSF or grey near a lesion.
        deep = brain.likely(library.structures)
        roi = brain.around(deep.with_data(deep.data | _hidden(brain).data), REACH_MM)
        roi = roi.normalised(roi.expected(library.mean), library)
        roi = refitted(roi.around(_hidden(roi), REACH_MM), library.mean, FINE)
        target = lesions_inpainted(roi.scan, roi.expected(library.mean))
        image, trust = target.image, target.trust.data * roi.region
        support = gaussian(trust, _FIT_SIGMA_CELLS) + 1e-4

        def weighted_image(atlas: PreparedAtlas) -> tuple[Array, Array]:
            start = roi.to_template.then(atlas.from_template)
            warp = refine(target, atlas.scan, start, _EACH_ATLAS, roi.region)
            seen = replace(roi, to_template=warp).expected(atlas.scan)
            misfit = gaussian(halve((seen - image.data) ** 2) * trust, _FIT_SIGMA_CELLS) / support
            weight = (_LEAST_MISFIT / (misfit + _LEAST_MISFIT))[roi.region, None, None, None] ** 2
            return weight * _by_cell(seen)[roi.region], weight

        weighted = list(pool.map(weighted_image, library.atlases))
    expected = image.data.copy()
    _by_cell(expected)[roi.region] = sum(v for v, _ in weighted) / sum(w for _, w in weighted)
    return image.with_data(expected)


def _hidden(roi: RegionOfInterest) -> Mask:
    return Mask(roi.scan.trust.data < 1, roi.scan.trust.grid)


def _by_cell(voxels: Array) -> Array:
    """A view of shape (*cells, 2, 2, 2)."""
    x, y, z = voxels.shape
    return voxels.reshape(x // 2, 2, y // 2, 2, z // 2, 2).transpose(0, 2, 4, 1, 3, 5)
