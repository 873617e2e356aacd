"""Turns the settings into the algorithms and programs that do the work."""

from bids_lesionsim.anatomy import brain, fsl, tissue, ventricles
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.scans import Scan
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration import contrasts
from bids_lesionsim.registration.builtin import BuiltinRegistration
from bids_lesionsim.registration.niftyreg import NiftyReg
from bids_lesionsim.registration.protocol import Registration
from bids_lesionsim.workflow.workspace import Workspace

# Of everything in this package: the dictionary, the graft and the controls.
ALGORITHM = 2


def versions(settings: Settings) -> dict[str, str]:
    """All that every simulated image depends on; raises MissingInputError for an absent program."""
    found = {
        "simulation": str(ALGORITHM),
        "brain": str(brain.ALGORITHM),
        "ventricles": str(ventricles.ALGORITHM),
        "contrasts": str(contrasts.ALGORITHM),
        # The ventricles are found with it, whatever registers the donors.
        **BuiltinRegistration().versions(),
        **registration(settings).versions(),
    }
    if settings.tissue == "fast":
        return found | fsl.versions("fast")
    return found | {"tissue": str(tissue.ALGORITHM)}


def registration(settings: Settings) -> Registration:
    return NiftyReg() if settings.registration == "niftyreg" else BuiltinRegistration()


def needs_bet(scan: Scan, settings: Settings) -> bool:
    wanted = settings.brain_mask == "bet" and scan.brain_mask is None
    return wanted and not brain.is_stripped(read_image(scan.t1w))


def brain_mask(t1w: Image, settings: Settings, workspace: Workspace) -> Mask:
    # BET would cut into the cortex of a scan that has no skull.
    if settings.brain_mask == "bet" and not brain.is_stripped(t1w):
        return fsl.bet(t1w, workspace)
    return brain.find_brain(t1w)


def tissue_classes(
    t1w: Image, brain: Mask, lesions: Mask | None, settings: Settings, workspace: Workspace
) -> Labels:
    if settings.tissue == "fast":
        return fsl.fast(t1w, brain, workspace)
    return tissue.classify_tissue(t1w, brain, lesions)
