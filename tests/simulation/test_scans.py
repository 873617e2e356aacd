"""From files to a graft, with real registration, on coarse synthetic brains."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bids_lesionsim.anatomy.structures import LATERAL_VENTRICLES
from bids_lesionsim.anatomy.ventricles import find_ventricles
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.io import read_image, write_volume
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.imaging.zero_level import with_true_zero
from bids_lesionsim.model.scans import Dataset, Donor, Host
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.open_data.demo_people import make_person
from bids_lesionsim.simulation.controls import sham
from bids_lesionsim.simulation.dictionary import build_dictionary, load_dictionary, save_dictionary
from bids_lesionsim.simulation.graft import graft, place_lesions
from bids_lesionsim.simulation.preparation import prepare_scan
from bids_lesionsim.workflow.workspace import Workspace

SETTINGS = Settings()


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    return Workspace(folder, folder, folder / "log")


@pytest.fixture(scope="module")
def patient():
    return make_person(np.random.default_rng(0), 2.0, load_ml=12)


@pytest.fixture(scope="module")
def donor(patient, workspace):
    folder = workspace.scratch
    return Donor(
        dataset=Dataset("ms", folder),
        name="sub-007",
        person="007",
        label="007",
        t1w=saved(folder / "donor.nii", patient.t1w),
        lesion_mask=saved(folder / "lesions.nii", patient.lesions),
    )


def saved(path, volume):
    write_volume(path, volume)
    return path


def moved(volume, along_x_mm):
    affine = volume.grid.affine.copy()
    affine[0, 3] += along_x_mm
    return type(volume)(volume.data, Grid(volume.grid.shape, affine))


def healthy(seed, workspace):
    person = make_person(np.random.default_rng(seed), 2.0)
    path = saved(workspace.scratch / f"host{seed}.nii", person.t1w)
    host = Host(dataset=Dataset("healthy", path.parent), name="sub-1", person="1", t1w=path)
    return prepare_scan(host, SETTINGS, workspace)


def test_a_saved_dictionary_grafts_as_a_new_one_and_its_sham_is_no_lesion(donor, workspace):
    built = build_dictionary(donor, SETTINGS, workspace)
    save_dictionary(built, workspace.scratch / "dictionary")
    loaded = load_dictionary(donor, workspace.scratch / "dictionary")
    pd.testing.assert_frame_equal(loaded.table, built.table, check_exact=True)

    host = healthy(1, workspace)
    made, again = (
        graft(place_lesions(host, lesions, SETTINGS, workspace), SETTINGS)
        for lesions in (built, loaded)
    )
    assert np.array_equal(made.images["T1w"].data, again.images["T1w"].data)
    assert made.mask.volume_mm3 > 0.7 * built.table["volume_mm3"].sum() > 3000

    control = sham(host, healthy(2, workspace), made.mask, made.drawn, SETTINGS, workspace)
    before, lesioned, shammed = (
        s.images["T1w"].data[made.mask.data] for s in (host, made, control)
    )
    assert lesioned.mean() < 0.9 * before.mean()
    assert shammed.mean() == pytest.approx(before.mean(), rel=0.03)
    assert not np.array_equal(shammed, before)


def test_ventricles_are_found_and_black_holes_are_not_part_of_them(patient, donor, workspace):
    holes = patient.t1w.with_data(patient.t1w.data * np.where(patient.lesions.data, 0.3, 1))
    donor = replace(donor, t1w=saved(workspace.scratch / "holes.nii", holes))
    scan = prepare_scan(donor, SETTINGS, workspace)
    found = find_ventricles(scan.registration_input, scan.tissue, workspace).data
    true = Mask(np.isin(patient.labels.data, LATERAL_VENTRICLES), scan.grid)
    assert found[true.data].mean() > 0.7
    assert within(true, 4).data[found].mean() > 0.9
    assert not found[patient.lesions.data].any()


def test_a_mask_on_a_finer_grid_is_carried_to_the_t1w(patient, donor, workspace):
    data = patient.lesions.data.repeat(2, axis=0)
    affine = patient.lesions.grid.affine @ [[0.5, 0, 0, -0.25], *np.eye(4)[1:]]
    path = saved(workspace.scratch / "fine.nii", Mask(data, Grid(data.shape, affine)))
    scan = prepare_scan(replace(donor, lesion_mask=path), SETTINGS, workspace)
    assert np.array_equal(scan.lesions.data, patient.lesions.data)


def test_a_mask_drawn_on_another_contrast_follows_it_to_the_t1w(patient, donor, workspace):
    t1w, folder = patient.t1w, workspace.scratch
    t2w = t1w.with_data(np.where(t1w.data != 0, 1.2 * t1w.data.max() - t1w.data, 0))
    path = saved(folder / "t2w.nii", moved(t2w, 6))
    mask = saved(folder / "on_t2w.nii", moved(patient.lesions, 6))
    donor = replace(donor, contrasts={"T2w": path}, lesion_mask=mask, mask_drawn_on=path)
    scan = prepare_scan(donor, SETTINGS, workspace)
    assert scan.lesions.data[patient.lesions.data].mean() > 0.95
    assert np.corrcoef(scan.images["T2w"].data.ravel(), t2w.data.ravel())[0, 1] > 0.98


def test_a_datasets_brain_mask_wins_and_the_dictionary_keeps_nothing_else(
    patient, donor, workspace
):
    brain = Mask(patient.t1w.data != 0, patient.t1w.grid)
    head = patient.t1w.with_data(np.where(brain.data, patient.t1w.data, 50))
    folder = workspace.scratch
    head_path = saved(folder / "head.nii", head)
    donor = replace(donor, t1w=head_path, brain_mask=saved(folder / "brain.nii", brain))
    dictionary = build_dictionary(donor, Settings(brain_mask="bet"), workspace)
    assert np.array_equal(dictionary.scan.brain.data, brain.data)
    assert np.array_equal(dictionary.scan.images["T1w"].data, with_true_zero(head).data)
    save_dictionary(dictionary, folder / "head")
    assert np.array_equal(read_image(folder / "head" / "brain.nii.gz").data, patient.t1w.data)


@pytest.mark.parametrize(
    ("field", "spoil", "message"),
    [
        ("lesion_mask", lambda person: moved(person.lesions, 120), "misses the brain"),
        ("lesion_mask", lambda person: Mask(person.t1w.data > 0, person.t1w.grid), "covers most"),
        ("brain_mask", lambda person: moved(person.lesions, 300), "outside the head"),
    ],
)
def test_unusable_files_are_refused_by_name(patient, donor, workspace, field, spoil, message):
    path = saved(workspace.scratch / "spoilt.nii", spoil(patient))
    with pytest.raises(InputError, match=f"spoilt.nii.*{message}"):
        prepare_scan(replace(donor, **{field: path}), SETTINGS, workspace)
