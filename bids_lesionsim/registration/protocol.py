"""What every way of aligning two scans offers."""

from dataclasses import dataclass
from typing import Protocol

from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.workflow.workspace import Workspace


@dataclass(frozen=True)
class RegistrationInput:
    """A scan as given, its brain, and the voxels that must not steer the fit. One grid."""

    image: Image
    brain: Mask
    ignore: Mask | None = None


@dataclass(frozen=True)
class Alignment:
    """Two fits of one pair. Both map the fixed scan's world to the moving scan's."""

    rigid: Linear
    nonrigid: Warp


class Registration(Protocol):
    def versions(self) -> dict[str, str]:
        """What a result depends on, by name; raises MissingInputError if it cannot run here."""

    def align(
        self, fixed: RegistrationInput, moving: RegistrationInput, workspace: Workspace
    ) -> Alignment: ...
