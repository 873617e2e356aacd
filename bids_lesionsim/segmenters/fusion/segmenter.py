"""The steps of `fusion`, in order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.working import working_scan
from bids_lesionsim.segmenters.fusion.cache import versions
from bids_lesionsim.segmenters.fusion.correction import corrected
from bids_lesionsim.segmenters.fusion.fit_quality import fit_findings
from bids_lesionsim.segmenters.fusion.label_fusion import fuse_labels
from bids_lesionsim.segmenters.fusion.library import open_library
from bids_lesionsim.segmenters.fusion.training import trained_corrector
from bids_lesionsim.segmenters.fusion.ventricle_labels import ventricle_votes
from bids_lesionsim.segmenters.fusion.voting import winners
from bids_lesionsim.segmenters.protocol import Segmentation
from bids_lesionsim.workflow.workspace import Workspace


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
        """What the scan shows within `lesions` has no bearing on the result."""
        # A header's tilt says nothing about the anatomy, so it must not move a single label.
        upright = Image(t1w.data, t1w.grid.squared())
        hidden = lesions and Mask(lesions.data, upright.grid)
        corrector = trained_corrector(atlases, workspace)
        with ThreadPoolExecutor(workspace.threads) as pool:
            library = open_library(atlases, workspace.cache, pool)
            brain = find_brain(upright, hidden)
            scan = working_scan(RegistrationInput(upright, brain, hidden), library.spacing_mm)
            fusion = fuse_labels(scan, library, pool)
        labels = winners(corrected(fusion, corrector) if corrector else fusion.votes, upright.grid)
        findings = tuple(fit_findings(fusion.roi, fusion.expected, labels, library))
        if ventricles := ventricle_votes(fusion.brain, library):
            free = (labels.data == 0) if hidden is None else (labels.data == 0) & ~hidden.data
            labels = labels.with_data(labels.data + free * winners(ventricles, upright.grid).data)
        return Segmentation(labels.data, t1w.grid, findings)
