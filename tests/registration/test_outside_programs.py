"""Real Elastix and NiftyReg on tiny volumes: our Warps must map as their own resamplers do."""

import subprocess

import nibabel as nib
import numpy as np
import pytest
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from bids_lesionsim.external import open_job
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.io import read_image, write_volume
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.registration import elastix, niftyreg
from bids_lesionsim.registration.niftyreg import NiftyReg
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.transforms import Linear, Warp
from tests.standins.scans import awkward_workspace, scan
from tests.support import needs_program


def pose(degrees, shift_mm, scale=1.0):
    return nib.affines.from_matvec(euler2mat(*np.radians(degrees)) * scale, shift_mm)


@pytest.fixture(scope="module")
def pair():
    """A fixed and a moving brain on oblique grids far apart, and the true map between them."""
    brain, _ = scan(5.0)
    moving = Image(
        brain.data, Grid(brain.grid.shape, pose([0, 8, 0], [9, 60, 0]) @ brain.grid.affine)
    )
    grid = Grid(brain.grid.shape, pose([5, 0, -6], [-40, 0, 20]) @ brain.grid.affine)
    waves = np.sin(np.indices(grid.shape, np.float32)[[1, 2, 0]] / 5)
    linear = Linear(
        moving.grid.affine @ pose([2, 0, 0], [0, 0, 0], 1.02) @ np.linalg.inv(grid.affine)
    )
    truth = Warp(linear, 4 * waves, grid)
    return truth.pull(moving, grid), moving, truth


def registration_input(image, ignore=None):
    return RegistrationInput(image, Mask(image.data > 0, image.grid), ignore)


def median_error_mm(transform, truth, fixed):
    points = fixed.grid.to_world(np.argwhere(fixed.data > 0))
    return np.median(
        np.linalg.norm(transform.map_points(points) - truth.map_points(points), axis=1)
    )


def assert_same_image(ours, theirs):
    inner = ndimage.binary_erosion(theirs.data > 0, iterations=2)
    assert np.abs(ours.data - theirs.data)[inner].max() < 0.03 * theirs.data.max()


@needs_program("elastix")
def test_elastix_finds_the_deformation_and_we_read_it_as_transformix_does(tmp_path, pair):
    fixed, moving, truth = pair
    with open_job(awkward_workspace(tmp_path)) as job:
        files = job.folder / "fixed.nii", job.folder / "moving.nii"
        write_volume(files[0], fixed)
        write_volume(files[1], moving)
        warp = elastix.register(*files, "quick", job.folder, job)
        result = job.folder / "TransformParameters.1.txt"
        text = result.read_text().replace("InterpolationOrder 0", "InterpolationOrder 1")
        result.write_text(text.replace('"mhd"', '"nii"').replace('"short"', '"float"'))
        job.run(["transformix", "-in", files[1], "-tp", result, "-out", job.folder, "-threads", 1])
        assert_same_image(warp.pull(moving, fixed.grid), read_image(job.folder / "result.nii"))
    assert median_error_mm(warp, truth, fixed) < 1.5 < median_error_mm(warp.linear, truth, fixed)


@needs_program("reg_f3d")
def test_we_read_niftyregs_knots_as_reg_resample_does(tmp_path, pair):
    fixed, moving, truth = pair
    write_volume(tmp_path / "fixed.nii", fixed)
    write_volume(tmp_path / "moving.nii", moving)
    np.savetxt(tmp_path / "affine.txt", truth.linear.matrix)
    common = ["-ref", "fixed.nii", "-flo", "moving.nii", "-res", "result.nii", "-omp", "1", "-voff"]
    for argv in (
        ["reg_f3d", *common, "-aff", "affine.txt", "-cpp", "knots.nii", "-maxit", "5"],
        ["reg_resample", *common, "-trans", "knots.nii", "-inter", "1"],
    ):
        subprocess.run(argv, cwd=tmp_path, check=True)
    warp = niftyreg.read_warp(tmp_path / "knots.nii", truth.linear)
    assert np.abs(warp.displacement_mm).max() > 2
    assert_same_image(warp.pull(moving, fixed.grid), read_image(tmp_path / "result.nii"))


@needs_program("reg_f3d")
def test_niftyreg_aligns_and_is_blind_to_what_lesions_hold(tmp_path, pair):
    fixed, moving, truth = pair

    def with_lesion(image, corner, value):
        lesion = np.zeros(image.grid.shape, bool)
        lesion[tuple(slice(start, start + 4) for start in corner)] = True
        lesioned = image.with_data(np.where(lesion, value, image.data))
        return registration_input(lesioned, Mask(lesion, image.grid))

    dark, bright = (
        NiftyReg().align(
            with_lesion(fixed, (10, 15, 18), value),
            with_lesion(moving, (19, 24, 18), value),
            awkward_workspace(tmp_path),
        )
        for value in (1, 5000)
    )
    assert np.array_equal(dark.rigid.matrix, bright.rigid.matrix)
    assert np.array_equal(dark.nonrigid.displacement_mm, bright.nonrigid.displacement_mm)
    rotation = dark.rigid.matrix[:3, :3]
    assert np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-4)
    nonrigid, rigid = (median_error_mm(fit, truth, fixed) for fit in (dark.nonrigid, dark.rigid))
    assert nonrigid < 1.5 < rigid < 8


@needs_program("reg_f3d")
def test_niftyreg_does_not_stretch_a_stripped_brain_to_a_scalp(tmp_path):
    (head, _), (stripped, _) = scan(5.0, skull=True), scan(5.0)
    brain = Linear(np.eye(4)).pull(registration_input(stripped).brain, head.grid)
    fit = NiftyReg().align(
        RegistrationInput(head, brain), registration_input(stripped), awkward_workspace(tmp_path)
    )
    assert median_error_mm(fit.nonrigid, Linear(np.eye(4)), stripped) < 1
