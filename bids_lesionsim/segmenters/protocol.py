"""What every segmenter offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, cast

from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.acquisition import Acquisition
from bids_lesionsim.model.findings import Finding
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.workflow.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Segmentation(Labels):
    """Labels with what their segmenter itself found: faults, how the scan was made, lesions."""

    findings: tuple[Finding, ...] = ()
    acquisition: Acquisition | None = None
    lesions: Mask | None = None


class Segmenter(Protocol):
    """Sees one image and nothing of the host behind it. Threads may call it at the same time."""

    @property
    def name(self) -> str:
        """Letters and digits; the `seg` entity of its results."""

    @property
    def uses_atlases(self) -> bool: ...

    def versions(self) -> dict[str, str]:
        """The programs, algorithms and options that a result depends on, by name.

        Raises MissingInputError, saying how to get it, if the segmenter cannot run here.
        """

    def segment(self, t1w: Image, atlases: Sequence[Atlas], workspace: Workspace) -> Labels:
        """The structures, with FreeSurfer's values, on the image's grid.

        No atlas is a scan of the image's own person. Raises ToolFailedError if it fails.
        """


class MaskAwareSegmenter(Segmenter, Protocol):
    """Sets `takes_lesion_mask`, and is then offered as `<name>+mask` too."""

    def segment(
        self,
        t1w: Image,
        atlases: Sequence[Atlas],
        workspace: Workspace,
        lesions: Mask | None = None,
    ) -> Labels:
        """`lesions` is on the image's grid."""


def mask_aware(segmenter: Segmenter) -> MaskAwareSegmenter | None:
    takes_mask = getattr(segmenter, "takes_lesion_mask", False)
    return cast(MaskAwareSegmenter, segmenter) if takes_mask else None


def depends_on_threads(segmenter: Segmenter) -> bool:
    """Assumed, unless it sets `same_on_any_threads`."""
    return not getattr(segmenter, "same_on_any_threads", False)


def sidecar_of(segmenter: Segmenter) -> Mapping[str, str]:
    """What it adds to its results' sidecars, if it has a `sidecar`."""
    return getattr(segmenter, "sidecar", {})
