import numpy as np
import pytest
from scipy import ndimage

from bids_lesionsim.anatomy.structures import PAPER_VALUES
from bids_lesionsim.errors import OutputError
from bids_lesionsim.open_data.demo_datasets import make_demo_datasets
from bids_lesionsim.open_data.demo_people import make_person
from tests.validator import validation_errors


def test_people_are_distinct_and_repeatable():
    one, again, other = (make_person(np.random.default_rng(seed), 2) for seed in (1, 1, 2))
    assert np.array_equal(one.t1w.data, again.t1w.data)
    assert set(PAPER_VALUES) <= set(np.unique(one.labels.data))
    thalamus, other_thalamus = one.labels.data == 10, other.labels.data == 10
    assert (thalamus & other_thalamus).sum() < 0.9 * thalamus.sum()


def test_lesions_make_up_the_load_are_dark_and_are_of_both_types():
    person = make_person(np.random.default_rng(0), 2, load_ml=8)
    lesions, t1w = person.lesions.data, person.t1w.data
    assert person.lesions.volume_mm3 == pytest.approx(8000, abs=8)
    white = np.isin(person.labels.data, (2, 41)) & ~lesions
    assert 0.55 < np.median(t1w[lesions]) / np.median(t1w[white]) < 0.85
    numbers, count = ndimage.label(lesions, np.ones((3, 3, 3)))
    beside_ventricles = ndimage.binary_dilation(np.isin(person.labels.data, (4, 43))) & lesions
    assert 0 < len(np.unique(numbers[beside_ventricles])) < count


def test_the_datasets_are_valid_bids(tmp_path):
    demo = make_demo_datasets(tmp_path, n_hosts=1, n_atlases=1, n_donors=1, spacing_mm=4)
    assert validation_errors(demo.healthy) == []
    assert validation_errors(demo.ms) == []


def test_a_users_dataset_is_never_written_over(tmp_path):
    description = tmp_path / "healthy" / "dataset_description.json"
    description.parent.mkdir()
    description.write_text('{"Name": "Mine"}')
    with pytest.raises(OutputError, match="did not write"):
        make_demo_datasets(tmp_path)
    assert description.read_text() == '{"Name": "Mine"}'
