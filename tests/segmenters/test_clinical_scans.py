"""The parts of `fusion` that deal with other contrasts, gadolinium, thick slices and masks."""

import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage

from bids_lesionsim.augmentation.scanner import respaced
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.acquisition import Acquisition, mixture_warning
from bids_lesionsim.segmenters.fusion import cache
from bids_lesionsim.segmenters.fusion.enhancement import enhancement_of, unenhanced
from bids_lesionsim.segmenters.fusion.mask_trimming import without_csf
from bids_lesionsim.segmenters.fusion.normalisation import (
    Contrast,
    fit_intensities,
    noise_over_contrast,
)
from bids_lesionsim.segmenters.fusion.outlines import outlined
from bids_lesionsim.segmenters.fusion.thick_slices import Slices
from bids_lesionsim.segmenters.fusion.voting import Votes

GRID = Grid((48, 48, 48), np.eye(4))
THICK = Grid((48, 48, 16), np.diag([1, 1, 3, 1]))


def layers(*levels):
    """Equal slabs along x."""
    return np.float32(levels).repeat(48 // len(levels))[:, None, None] * np.ones((48, 48), "f4")


@pytest.fixture(scope="module")
def blobs():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((96,) * 3), 3)
    return Image(ndimage.gaussian_filter(0.6 + 0.4 * (noise > 0), 0.5), Grid((96,) * 3, np.eye(4)))


@pytest.mark.parametrize("levels", [(0.45, 0.88, 0.94, 1), (0.02, 0.55, 0.8, 1)])
def test_a_contrast_and_a_bias_field_are_undone(levels):
    expected = layers(*(0.2, 0.66, 0.8, 0.98) * 3)
    scan = layers(*levels * 3) * np.linspace(0.97, 1.03, 48, dtype="f4")
    contrast, bias = fit_intensities(
        Image(scan, GRID), expected, np.ones((24,) * 3, "f4"), (levels[0], 0.2)
    )
    error = contrast.to_atlases(scan / bias) - expected
    assert np.abs(error[..., 8:-8]).max() < 0.02


@pytest.mark.parametrize("axis", range(3))
def test_thick_slices_are_found_whether_or_not_the_header_tells(blobs, axis):
    thick = respaced(blobs, tuple(np.roll([4, 1, 1], axis)))
    stored_thin = resample(thick, blobs.grid)
    assert Slices.of(stored_thin, thick.grid) == Slices(axis, 4, thick.grid)
    sheared = Grid(thick.grid.shape, (np.eye(4) + 0.05 * np.eye(4, k=1)) @ thick.grid.affine)
    assert Slices.of(stored_thin, sheared) == Slices(axis, 4)
    found = Slices.of(stored_thin, blobs.grid)
    assert found.axis == axis
    assert 3 <= found.thickness <= 5
    assert Slices.of(blobs, blobs.grid).thickness == 1


def restoration_errors(sharp, slices, thick, box):
    """Of a thick scan as it is, sharpened, and with the lost detail too."""
    blurred, part = resample(thick, sharp.grid).data[box], sharp.crop(box)
    deconvolution = slices.deconvolution(part.grid)
    sharpened = deconvolution.sharpened(blurred)
    restored = sharpened + deconvolution.lost_detail(part.data)
    return [np.std(image - part.data) for image in (blurred, sharpened, restored)]


@pytest.mark.parametrize("start", [8, 10])
def test_a_thick_scan_is_restored_and_best_where_its_slices_places_are_known(blobs, start):
    thick, box = respaced(blobs, (1, 4, 1)), np.s_[0:96, start:88, 0:96]
    before, half, after = restoration_errors(blobs, Slices(1, 4), thick, box)
    assert after < 0.5 * half < 0.45 * before
    moved = Grid(thick.grid.shape, from_matvec(np.eye(3), (0, 2, 0)) @ thick.grid.affine)
    placed, misplaced = (
        restoration_errors(blobs, Slices(1, 4, grid), thick, box)[-1]
        for grid in (thick.grid, moved)
    )
    assert placed < after < misplaced


def test_noise_is_measured_against_the_contrast_even_after_thick_slicing():
    scan = Image(1 + 0.03 * np.random.default_rng(0).standard_normal((48, 48, 16), "f4"), THICK)
    contrast = Contrast(np.array([0.3, 0.8, 0.9, 1]), np.array([0.2, 0.66, 0.8, 1]))
    white = np.ones((24,) * 3, bool)
    assert 0.1 < noise_over_contrast(resample(scan, GRID).data, white, contrast) < 0.16


def test_only_a_bright_plexus_means_gadolinium():
    scan = layers(0.7, 1, 0.2, 0.2, 1, 0.7)
    ventricles = Mask(scan == np.float32(0.2), GRID)
    for plexus, wanted in ((0.6, 0), (1.5, 1)):
        scan[22:26, 20:28, 20:28] = plexus
        assert enhancement_of(Image(scan, GRID), ventricles) == wanted


def test_what_enhances_is_a_vessel_beside_csf_and_a_lesion_elsewhere():
    plain = unenhanced(Image(layers(0.2, 1), GRID))
    np.testing.assert_allclose(plain[[24, 40], 5, 5], [0.35, 1], atol=1e-6)


@pytest.mark.parametrize(("csf", "rim"), [(0.2, 1), (0.4, 0.01)])
def test_a_mask_gives_back_the_ventricle_but_not_a_black_hole(csf, rim):
    scan = layers(csf, 1, 1, 1)
    scan[24:28, 20:24, 20:24], scan[-2:] = csf, rim
    lesions = np.zeros(GRID.shape, bool)
    lesions[10:30, 16:28, 16:28] = True
    kept = without_csf(Mask(lesions, GRID), Image(scan, GRID), Mask(scan > 0, GRID)).data
    assert not kept[:12].any()
    np.testing.assert_array_equal(kept[12:], lesions[12:])


@pytest.mark.parametrize("thickness", [1, 5])
def test_labels_have_the_fine_grids_volume_and_no_island_or_hole(thickness):
    share = (np.linalg.norm(np.indices(GRID.shape) - 22.0, axis=0) < 7).astype("f4")
    share[22, 22, 22], share[40:42, 22, 20:25] = 0, 1
    voxels = np.argwhere(share)
    votes = Votes(GRID, voxels, np.tile(np.float32([0, 1]), (len(voxels), 1)), (12,))
    grid = respaced(Image(share, GRID), (1, 1, thickness)).grid
    found = outlined(votes, Labels(np.zeros(grid.shape, "u2"), grid)).data == 12
    assert ndimage.label(found)[1] == ndimage.label(~found)[1] == 1
    assert found.sum() * thickness == pytest.approx(share.sum(), rel=0.015)


def test_a_mixture_of_protocols_is_named():
    plain, alike, clinical = (
        Acquisition(*values).to_json()
        for values in ((0.17, 0.65, False, 1), (0.2, 0.68, False, 1.2), (0.4, 0.88, True, 3))
    )
    assert mixture_warning([plain, alike]) is None
    assert "contrast, gadolinium (1 of 3 show it), slice thickness (1 to 3 mm)" in mixture_warning(
        [plain, alike, clinical]
    )


def test_a_prepared_cache_is_read_first_and_never_written(tmp_path, monkeypatch):
    prepared, own = tmp_path / "prepared", tmp_path / "own"
    cache.cached(prepared, ["old"], lambda: {"x": np.array([1])})
    files = set(prepared.rglob("*"))
    monkeypatch.setenv(cache.PREPARED_VARIABLE, str(prepared))
    found = [cache.cached(own, [key], lambda: {"x": np.array([2])})["x"] for key in ("old", "new")]
    assert found == [1, 2]
    assert set(prepared.rglob("*")) == files
