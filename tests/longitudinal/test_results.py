import pytest
from scipy import stats

from bids_lesionsim.longitudinal.results import Change, cohort_means


def rate(person, per_year, days=365, same_protocol=True):
    return Change(person, "a", "b", days, "Thalamus", 0, per_year, 0.3, [], same_protocol)


def test_the_interval_is_students_and_each_person_counts_once():
    rows = [
        *(rate("1", -1.0, days=700), rate("1", 9.0), rate("1", 9.0, 900, same_protocol=False)),
        *(rate("2", -0.4), rate("3", 0.2), rate("4", None), rate("5", 9.0, same_protocol=False)),
    ]
    everyone, placebo, treated = cohort_means(rows, {"1": "placebo", "2": "placebo", "3": "x"})
    assert (everyone.group, everyone.n_people, everyone.n_left_out) == (None, 3, 2)
    assert everyone.change_pct_per_year == pytest.approx(-0.4)
    interval = stats.ttest_1samp([-1.0, -0.4, 0.2], 0).confidence_interval()
    assert (everyone.low, everyone.high) == pytest.approx(interval)
    assert (placebo.n_people, placebo.change_pct_per_year) == (2, pytest.approx(-0.7))
    assert (treated.change_pct_per_year, treated.low) == (0.2, None)
