"""The registration that needs no outside program."""

from bids_lesionsim.registration.affine import centre_and_radius_mm, fit_affine, nearest_rigid
from bids_lesionsim.registration.nonrigid import fit_nonrigid
from bids_lesionsim.registration.protocol import Alignment, RegistrationInput
from bids_lesionsim.registration.transforms import Linear
from bids_lesionsim.registration.working import WorkingScan, working_scan, working_spacing_mm
from bids_lesionsim.workflow.workspace import Workspace

ALGORITHM = 1


class BuiltinRegistration:
    """Registers the brains of two T1w scans."""

    def versions(self) -> dict[str, str]:
        return {"builtin-registration": str(ALGORITHM)}

    def align(
        self, fixed: RegistrationInput, moving: RegistrationInput, workspace: Workspace
    ) -> Alignment:
        fixed_levels, moving_levels = _pyramids(fixed, moving)
        affine = fit_affine(fixed_levels[-1], moving_levels[-1])
        return Alignment(
            _rigid_part(affine, fixed_levels[-1]),
            fit_nonrigid(fixed_levels, moving_levels, affine),
        )


def align_affine(fixed: RegistrationInput, moving: RegistrationInput) -> Linear:
    return fit_affine(*(levels[-1] for levels in _pyramids(fixed, moving)))


def _pyramids(*scans: RegistrationInput) -> list[list[WorkingScan]]:
    spacing_mm = max(working_spacing_mm(scan.image.grid) for scan in scans)
    return [working_scan(scan, spacing_mm).pyramid() for scan in scans]


def _rigid_part(affine: Linear, fixed: WorkingScan) -> Linear:
    """Taken from the affine fit: a direct one is ill-posed for brains of different sizes."""
    centre_mm, _ = centre_and_radius_mm(fixed.image)
    return nearest_rigid(affine, centre_mm)
