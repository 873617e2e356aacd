"""The steps of `fusion`, in order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.working import working_scan
from bids_lesionsim.segmenters.fusion.cache import versions
from bids_lesionsim.segmenters.fusion.correction import corrected
from bids_lesionsim.segmenters.fusion.fit_quality import doubts
from bids_lesionsim.segmenters.fusion.label_fusion import fuse_labels
from bids_lesionsim.segmenters.fusion.library import open_library
from bids_lesionsim.segmenters.fusion.training import trained_corrector
from bids_lesionsim.segmenters.fusion.voting import winners
from bids_lesionsim.workflow.workspace import Workspace


@dataclass(frozen=True)
class Fit:
    """`warnings` are sentences for the user; there are none when the fit looks right."""

    labels: Labels
    brain: Mask
    warnings: tuple[str, ...]


class Fusion:
    name = "fusion"
    uses_atlases = True

    def versions(self) -> dict[str, str]:
        return versions()

    def segment(self, t1w: Image, atlases: Sequence[Atlas], workspace: Workspace) -> Labels:
        return self.fit(t1w, atlases, workspace).labels

    def segment_around(
        self, t1w: Image, lesions: Mask, atlases: Sequence[Atlas], workspace: Workspace
    ) -> Labels:
        """`fusion+mask`: what the scan shows within `lesions` has no bearing on the result."""
        return self.fit(t1w, atlases, workspace, lesions).labels

    def fit(
        self,
        t1w: Image,
        atlases: Sequence[Atlas],
        workspace: Workspace,
        lesions: Mask | None = None,
    ) -> Fit:
        # A header's tilt says nothing about the anatomy, so it must not move a single label.
        upright = Image(t1w.data, t1w.grid.squared())
        hidden = lesions and Mask(lesions.data, upright.grid)
        corrector = trained_corrector(atlases, workspace)
        with ThreadPoolExecutor(workspace.threads) as pool:
            library = open_library(atlases, workspace.cache, pool)
            brain = find_brain(upright)
            scan = working_scan(RegistrationInput(upright, brain, hidden), library.spacing_mm)
            fusion = fuse_labels(scan, library, pool)
        labels = winners(corrected(fusion, corrector) if corrector else fusion.votes, upright.grid)
        warnings = tuple(doubts(fusion.roi, fusion.expected, labels, library))
        return Fit(Labels(labels.data, t1w.grid), Mask(brain.data, t1w.grid), warnings)
