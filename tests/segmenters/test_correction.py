from dataclasses import replace

import numpy as np
import pytest

from bids_lesionsim.anatomy.structures import LATERAL_VENTRICLES, PAPER_STRUCTURES, PAPER_VALUES
from bids_lesionsim.augmentation.ageing import aged
from bids_lesionsim.inputs.reading import read_atlases
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.open_data.demo_datasets import make_demo_datasets
from bids_lesionsim.open_data.demo_people import make_person
from bids_lesionsim.segmenters.fusion import Fusion, segmenter, training
from bids_lesionsim.segmenters.fusion.correction import KIND, KINDS
from bids_lesionsim.segmenters.fusion.training import FEWEST_PEOPLE, trained_corrector
from bids_lesionsim.workflow.workspace import Workspace


@pytest.fixture(scope="module")
def atlases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("atlases")
    made = make_demo_datasets(folder, n_hosts=1, n_atlases=FEWEST_PEOPLE, n_donors=1, spacing_mm=3)
    return read_atlases(made.atlases, Selection(validate=False))


@pytest.fixture(scope="module", autouse=True)
def short_course():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_TRAINING", replace(training._TRAINING, steps=500, batch=512))
        yield


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("correction")
    return Workspace(folder, folder / "cache", folder / "log")


def test_correction_improves_a_new_persons_labels(atlases, workspace, monkeypatch):
    person = make_person(np.random.default_rng(7), spacing_mm=3)
    truth = person.labels.data * np.isin(person.labels.data, PAPER_VALUES)
    with_it = Fusion().segment(person.t1w, atlases, workspace)
    monkeypatch.setattr(segmenter, "trained_corrector", lambda *_: None)
    without = Fusion().segment(person.t1w, atlases, workspace)
    assert (with_it.data != truth).sum() < 0.95 * (without.data != truth).sum()


def test_it_is_learned_once_and_alike_on_any_cores_in_any_order(
    atlases, workspace, tmp_path, caplog
):
    first = trained_corrector(atlases, workspace)
    caplog.clear()
    trained_corrector(atlases, workspace)
    assert not caplog.records
    again = trained_corrector(atlases[::-1], replace(workspace, cache=tmp_path, other_cores=2))
    assert "Learning from 8 atlases" in caplog.text
    for ours, theirs in zip(first.layers, again.layers, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_no_training_image_is_voted_on_by_its_own_person(atlases, workspace, monkeypatch):
    rescan = replace(atlases[1], person=atlases[0].person)
    voters, fuse_labels = [], training.fuse_labels

    def counted(scan, library, pool):
        voters.append(len(library.atlases))
        return fuse_labels(scan, library, pool)

    monkeypatch.setattr(training, "fuse_labels", counted)
    training._training_samples(
        atlases[0], (0, False), [atlases[0], rescan, *atlases[2:]], 3.0, workspace
    )
    assert voters == [2 * (len(atlases) - 2)]


def test_a_stopped_run_gives_up_learning(atlases, tmp_path):
    workspace = Workspace(tmp_path, tmp_path, tmp_path / "log")
    workspace.stopping.set()
    with pytest.raises(InterruptedError):
        trained_corrector(atlases, workspace)


def test_each_kind_is_one_structure_with_its_left_first():
    for kind in range(1, KINDS - 1):
        left, right = (PAPER_STRUCTURES[column - 1].name for column in np.flatnonzero(kind == KIND))
        assert left.replace("Left-", "Right-") == right != left


def test_rescans_do_not_count_as_more_people(atlases, workspace):
    rescan = replace(atlases[1], person=atlases[0].person)
    assert trained_corrector([atlases[0], rescan, *atlases[2:]], workspace) is None


def test_ageing_grows_the_ventricles_and_keeps_labels_on_their_tissue():
    person = make_person(np.random.default_rng(7), spacing_mm=2)
    box = tuple(slice(size - size % 2) for size in person.t1w.grid.shape)
    t1w, labels = person.t1w.crop(box), person.labels.crop(box)
    t1w = t1w.with_data(t1w.data / np.median(t1w.data[labels.data == 2]))
    image, old = aged(t1w, labels, 1.0, np.random.default_rng(0))
    before, after = (np.isin(each.data, LATERAL_VENTRICLES) for each in (labels, old))
    assert after.sum() > 2 * before.sum()
    assert np.percentile(image.data[after], 75) < 0.45
    for value in PAPER_VALUES:
        assert 0.6 < (old.data == value).sum() / (labels.data == value).sum() < 1.5
        assert np.median(image.data[old.data == value]) > 0.5
