"""Holds another package's Python segmenter to the protocol."""

import errno
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint
from typing import Self

from bids_lesionsim.errors import MissingInputError, ToolFailedError
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.segmenters.protocol import MaskAwareSegmenter, mask_aware
from bids_lesionsim.workflow.workspace import Workspace

# Any other OSError, such as one for damaged weights, is the plug-in's own.
_MACHINE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EIO, errno.EMFILE, errno.ESTALE}


@dataclass(frozen=True)
class Plugin:
    name: str
    uses_atlases: bool
    takes_lesion_mask: bool
    segmenter: MaskAwareSegmenter
    package_version: dict[str, str]

    @classmethod
    def load(cls, offer: EntryPoint) -> Self:
        """The entry point names a class, or a function, that takes nothing and gives one."""
        try:
            segmenter = offer.load()()
            package = {offer.dist.name: offer.dist.version} if offer.dist else {}
            takes_mask = mask_aware(segmenter) is not None
            return cls(offer.name, segmenter.uses_atlases, takes_mask, segmenter, package)
        except (Exception, SystemExit) as error:
            raise MissingInputError(
                f"The segmenter `{offer.name}` ({offer.value}) does not load: {error!r}. "
                "Repair or reinstall its package."
            ) from error

    def versions(self) -> dict[str, str]:
        return {**self.package_version, **self.segmenter.versions()}

    def segment(
        self,
        t1w: Image,
        atlases: Sequence[Atlas],
        workspace: Workspace,
        lesions: Mask | None = None,
    ) -> Labels:
        # Copies, since ours are shared and the plug-in may work in place.
        mask = {"lesions": lesions.with_data(lesions.data.copy())} if lesions else {}
        try:
            return self.segmenter.segment(
                t1w.with_data(t1w.data.copy()), atlases, workspace, **mask
            )
        except (SystemExit, OSError) as error:
            if getattr(error, "errno", None) in _MACHINE_ERRORS:
                raise
            raise ToolFailedError(f"`{self.name}` raised {workspace.log_error(error)}") from error
