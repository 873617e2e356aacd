"""NiftyReg with its default settings: block matching, then a free-form deformation."""

from pathlib import Path

import nibabel as nib
import numpy as np

from bids_lesionsim.external import Job, ask_version, open_job
from bids_lesionsim.imaging.grid import Array, map_points
from bids_lesionsim.imaging.io import write_volume
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.registration.protocol import Alignment, RegistrationInput
from bids_lesionsim.registration.splines import spline_warp
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.workflow.workspace import Workspace

ALGORITHM = 1

_HOW_TO_GET = "Install NiftyReg (`conda install -c conda-forge niftyreg`)."
_MARGIN_MM = 10.0


class NiftyReg:
    """Registers the images as given or, if only one of them shows a skull, their brains."""

    def versions(self) -> dict[str, str]:
        programs = ("reg_aladin", "reg_f3d")
        found = {name: ask_version([name, "--version"], _HOW_TO_GET) for name in programs}
        return {"niftyreg": str(ALGORITHM), **found}

    def align(
        self, fixed: RegistrationInput, moving: RegistrationInput, workspace: Workspace
    ) -> Alignment:
        strip = _shows_skull(fixed) != _shows_skull(moving)
        # NiftyReg would start from the centres of the images, which a neck puts far apart.
        start = np.eye(4)
        start[:3, 3] = _centre_mm(moving.brain) - _centre_mm(fixed.brain)
        with open_job(workspace) as job:
            write_volume(job.folder / "fixed.nii", _as_input(fixed, strip))
            write_volume(job.folder / "moving.nii", _as_input(moving, strip))
            np.savetxt(job.folder / "start.txt", start)
            common = ["-ref", "fixed.nii", "-flo", "moving.nii", "-res", "result.nii"]
            common += ["-omp", str(workspace.threads)]
            job.run(["reg_aladin", *common, "-rigOnly", "-inaff", "start.txt", "-aff", "rigid.txt"])
            rigid = _read_linear("rigid.txt", job)
            job.run(["reg_aladin", *common, "-affDirect", "-inaff", "rigid.txt", "-aff", "aff.txt"])
            affine = _read_linear("aff.txt", job)
            job.run(["reg_f3d", *common, "-aff", "aff.txt", "-cpp", "knots.nii"])
            warp = read_warp(job.output("knots.nii"), affine)
            if not np.isfinite(warp.displacement_mm).all():
                raise job.failure("reg_f3d found no deformation")
        return Alignment(rigid, warp)


def read_warp(knots_file: Path, affine: Linear) -> Warp:
    """reg_f3d's file holds the moving position of each knot, with the affine included."""
    knots = nib.Nifti1Image.from_filename(knots_file)
    moving_mm = knots.get_fdata()[:, :, :, 0]
    fixed_mm = map_points(knots.affine, np.moveaxis(np.indices(knots.shape[:3]), 0, -1))
    shifts_mm = affine.inverse().map_points(moving_mm) - fixed_mm
    return spline_warp(affine, np.moveaxis(shifts_mm, -1, 0), knots.affine)


def _read_linear(name: str, job: Job) -> Linear:
    matrix = np.loadtxt(job.output(name))
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or np.linalg.det(matrix) <= 0:
        raise job.failure("reg_aladin found no alignment")
    return Linear(matrix)


def _as_input(scan: RegistrationInput, strip: bool) -> Image:
    """Ignored voxels become NaN: reg_f3d accepts a mask for the moving image, but never uses it."""
    data = scan.image.data * scan.brain.data if strip else scan.image.data
    if scan.ignore is not None:
        data = np.where(scan.ignore.data, np.nan, data)
    return scan.image.with_data(data).crop(scan.image.grid.box_around(data != 0, _MARGIN_MM))


def _shows_skull(scan: RegistrationInput) -> bool:
    outside = scan.image.data[~scan.brain.data]
    bright = outside > 0.2 * np.median(scan.image.data[scan.brain.data])
    return bool(np.count_nonzero(bright) > 0.25 * np.count_nonzero(scan.brain.data))


def _centre_mm(mask: Mask) -> Array:
    return mask.grid.to_world(np.mean(np.nonzero(mask.data), axis=1))
