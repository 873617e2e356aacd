"""What every segmenter offers."""

from collections.abc import Sequence
from typing import Protocol

from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.workflow.workspace import Workspace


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
