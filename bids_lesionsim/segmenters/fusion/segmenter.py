"""The steps of `fusion`, in order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.segmenters.fusion.cache import versions
from bids_lesionsim.segmenters.fusion.correction import corrected
from bids_lesionsim.segmenters.fusion.fit_quality import fit_findings
from bids_lesionsim.segmenters.fusion.label_fusion import fuse_labels
from bids_lesionsim.segmenters.fusion.library import open_library
from bids_lesionsim.segmenters.fusion.mask_trimming import without_csf
from bids_lesionsim.segmenters.fusion.outlines import outlined
from bids_lesionsim.segmenters.fusion.training import trained_corrector
from bids_lesionsim.segmenters.fusion.ventricle_labels import ventricle_votes
from bids_lesionsim.segmenters.protocol import Segmentation
from bids_lesionsim.workflow.workspace import Workspace

# A narrow ventricle closes in places, which parts its horns from its body.
_LEAST_VENTRICLE_PART = 0.05


class Fusion:
    name = "fusion"
    uses_atlases = True
    takes_lesion_mask = True
    same_on_any_threads = True

    def versions(self) -> dict[str, str]:
        return versions()

    def segment(
        self,
        t1w: Image,
        atlases: Sequence[Atlas],
        workspace: Workspace,
        lesions: Mask | None = None,
    ) -> Segmentation:
        """What the scan shows within `lesions` has no bearing, unless it is the CSF beside them."""
        # A header's tilt says nothing about the anatomy, so it must not move a single label.
        upright = Image(t1w.data, t1w.grid.squared())
        hidden = lesions and Mask(lesions.data, upright.grid)
        brain = find_brain(upright, hidden)
        hidden = hidden and without_csf(hidden, upright, brain)
        corrector = trained_corrector(atlases, workspace)
        with ThreadPoolExecutor(workspace.threads) as pool:
            library = open_library(atlases, workspace.cache, pool)
            fusion = fuse_labels(RegistrationInput(upright, brain, hidden), library, pool)
            beside = pool.submit(ventricle_votes, fusion.brain, library)
            votes = corrected(fusion, corrector) if corrector else fusion.votes
            labels = outlined(
                votes, Labels(np.zeros(upright.grid.shape, Labels.dtype), upright.grid)
            )
        findings = tuple(fit_findings(fusion.roi, fusion.expected, labels, library))
        if ventricles := beside.result():
            labels = outlined(ventricles, labels, _LEAST_VENTRICLE_PART)
        found = Mask(resample(fusion.lesions, upright.grid).data, t1w.grid)
        return Segmentation(labels.data, t1w.grid, findings, fusion.roi.acquisition, found)
