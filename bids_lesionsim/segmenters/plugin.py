"""Holds another package's Python segmenter to the protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint
from typing import Self

from bids_lesionsim.errors import LesionSimError, MissingInputError, ToolFailedError
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.segmenters.protocol import Segmenter
from bids_lesionsim.workflow.workspace import Workspace


@dataclass(frozen=True)
class Plugin:
    name: str
    uses_atlases: bool
    segmenter: Segmenter
    package_version: dict[str, str]

    @classmethod
    def load(cls, offer: EntryPoint) -> Self:
        """The entry point names a class, or a function, that takes nothing and gives one."""
        try:
            segmenter = offer.load()()
            package = {offer.dist.name: offer.dist.version} if offer.dist else {}
            return cls(offer.name, segmenter.uses_atlases, segmenter, package)
        except Exception as error:
            raise MissingInputError(
                f"The segmenter `{offer.name}` ({offer.value}) does not load: {error!r}. "
                "Repair or reinstall its package."
            ) from error

    def versions(self) -> dict[str, str]:
        return {**self.package_version, **self.segmenter.versions()}

    def segment(self, t1w: Image, atlases: Sequence[Atlas], workspace: Workspace) -> Labels:
        try:
            # A copy, since ours is shared and the plugin may work in place.
            labels = self.segmenter.segment(t1w.with_data(t1w.data.copy()), atlases, workspace)
        except (LesionSimError, OSError, MemoryError):
            raise
        except Exception as error:
            raise ToolFailedError(f"`{self.name}` raised {workspace.log_error(error)}") from error
        if not isinstance(labels, Labels) or not labels.grid.matches(t1w.grid):
            raise ToolFailedError(f"`{self.name}` did not return Labels on the image's grid.")
        return Labels(labels.data, t1w.grid)
