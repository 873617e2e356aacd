from dataclasses import replace

import numpy as np
import pytest

from bids_lesionsim.anatomy.structures import PAPER_VALUES, only_structures, volumes_mm3
from bids_lesionsim.errors import MissingInputError
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.inputs.reading import read_atlases
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.findings import failure_among
from bids_lesionsim.open_data.demo_people import make_person
from bids_lesionsim.registration.working import WorkingScan
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.segmenters.fusion.lesions import lesions_inpainted
from bids_lesionsim.segmenters.remedies import fill, fill_error_pct
from bids_lesionsim.workflow.workspace import Workspace


@pytest.fixture(scope="module")
def atlases(small_data):
    return read_atlases(small_data.atlases, Selection(validate=False))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fusion")
    return Workspace(folder, folder / "cache", folder / "log")


@pytest.fixture(scope="module")
def person():
    return make_person(np.random.default_rng(7), spacing_mm=2)


@pytest.fixture(scope="module")
def fit(person, atlases, workspace):
    return Fusion().segment(person.t1w, atlases, workspace)


@pytest.fixture(scope="module")
def blot(person):
    """A block over the edge of the left putamen."""
    x, y, z = np.argwhere(person.labels.data == 12).mean(axis=0).astype(int)
    data = np.zeros(person.t1w.grid.shape, bool)
    data[x - 2 : x + 4, y - 2 : y + 2, z : z + 5] = True
    return Mask(data, person.t1w.grid)


def blotted(person, blot, factor):
    return person.t1w.with_data(person.t1w.data * np.where(blot.data, factor, 1))


def dice(first, second, value):
    first, second = first.data == value, second.data == value
    return 200 * (first & second).sum() / (first.sum() + second.sum())


def test_every_structure_is_found_on_its_own_side(person, fit):
    scores = [dice(fit, person.labels, value) for value in PAPER_VALUES]
    assert min(scores) > 65
    assert np.mean(scores) > 84
    assert fit.grid is person.t1w.grid
    assert fit.findings == ()


def test_the_lateral_ventricles_are_found_on_their_own_sides(person, fit):
    assert min(dice(fit, person.labels, value) for value in (4, 43)) > 70


def test_atlases_without_ventricles_give_none_and_the_same_structures(
    person, fit, atlases, workspace
):
    def without(atlas):
        scheme = {key: value for key, value in atlas.labels.scheme.items() if value in PAPER_VALUES}
        return replace(atlas, labels=replace(atlas.labels, scheme=scheme))

    labels = Fusion().segment(person.t1w, [without(atlas) for atlas in atlases], workspace)
    np.testing.assert_array_equal(labels.data, only_structures(fit).data)


def test_threads_and_a_fresh_cache_change_no_voxel(person, fit, atlases, workspace, tmp_path):
    labels = Fusion().segment(person.t1w, atlases, replace(workspace, cache=tmp_path, threads=3))
    np.testing.assert_array_equal(labels.data, fit.data)


def test_the_headers_tilt_changes_no_voxel(person, fit, atlases, workspace):
    tilt = np.array([[1, 0, 0, 300], [0, 0.8, -0.6, 0], [0, 0.6, 0.8, 0], [0, 0, 0, 1]])
    grid = Grid(person.t1w.grid.shape, tilt @ person.t1w.grid.affine)
    labels = Fusion().segment(Image(person.t1w.data, grid), atlases, workspace)
    np.testing.assert_array_equal(labels.data, fit.data)


def test_masked_voxels_have_no_influence_and_are_labelled(person, fit, blot, atlases, workspace):
    dark, bright = (
        Fusion().segment(blotted(person, blot, factor), atlases, workspace, blot)
        for factor in (0.2, 1.5)
    )
    np.testing.assert_array_equal(dark.data, bright.data)
    assert dice(dark, fit, 12) > 93


def test_dark_white_matter_is_inpainted_but_csf_and_grey_matter_are_not():
    expected = np.ones((96, 16, 16), np.float32)
    expected[76:] = 0.7
    scan = expected.copy()
    scan[6:14], scan[40:48], scan[84:90] = 0.6, 0.1, 0.55
    result = lesions_inpainted(
        WorkingScan.trusted(Image(scan, Grid(scan.shape, np.eye(4)))), expected
    )
    np.testing.assert_allclose(result.image.data[[10, 44, 87], 8, 8], [1, 0.1, 0.55], atol=1e-6)
    assert result.trust.data[[5, 22, 43], 4, 4].tolist() == [0, 1, 1]


def test_another_contrast_is_recorded_and_hardly_moves_a_volume(person, fit, atlases, workspace):
    data = person.t1w.data / np.median(person.t1w.data[person.labels.data == 2])
    spin_echo = person.t1w.with_data((1.11 - 0.99 * np.exp(-2.2 * data)) * (data > 0))
    labels = Fusion().segment(spin_echo, atlases, workspace)
    assert np.abs(volumes_mm3(labels) / volumes_mm3(fit) - 1).mean() < 0.03
    assert labels.acquisition.csf > fit.acquisition.csf + 0.15
    assert not labels.acquisition.enhanced


def test_fill_restores_grey_matter_and_touches_nothing_else(person, blot, atlases, workspace):
    lesioned = blotted(person, blot, 0.4)
    filled, white = (fill(name, lesioned, blot, atlases, workspace) for name in ("fill", "wmfill"))
    for image in (filled, white):
        np.testing.assert_array_equal(image.data[~blot.data], lesioned.data[~blot.data])
    errors = [fill_error_pct(image, person.t1w, blot) for image in (filled, white, lesioned)]
    assert errors[0] < 0.6 * errors[1] < 0.3 * errors[2]


def test_a_scan_that_no_atlas_fits_is_a_failure(person, atlases, workspace):
    data = person.t1w.data
    inverted = person.t1w.with_data(data[:, :, ::-1])
    assert "fit this scan poorly" in failure_among(
        Fusion().segment(inverted, atlases, workspace).findings
    )


def test_atlases_are_needed(person, workspace):
    with pytest.raises(MissingInputError, match="--atlas-dir"):
        Fusion().segment(person.t1w, [], workspace)
