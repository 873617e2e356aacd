import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from bids_lesionsim.analysis import crossed


def design(n_people, n_donors, n_columns=1, seed=0):
    index = pd.MultiIndex.from_product([range(n_people), range(n_donors)])
    random = np.random.default_rng(seed)
    shapes = (n_people, 1), (1, n_donors), (n_people, n_donors)
    values = sum(random.normal(size=(*shape, n_columns)) for shape in shapes)
    return values.reshape(-1, n_columns), index.to_frame(False, ["person", "donor_person"])


def test_a_complete_design_gives_the_crossed_analysis_of_variance():
    values, cases = design(6, 9)
    squares = anova_lm(ols("y ~ C(person) + C(donor_person)", cases.assign(y=values)).fit()).mean_sq
    row = crossed.mean(values, cases).iloc[0]
    assert row.estimate == pytest.approx(values.mean())
    assert row.se**2 == pytest.approx(squares @ [1, 1, -1] / 54)


def test_where_only_people_differ_it_is_the_t_test_of_people():
    _, cases = design(4, 25)
    people = np.array([1.0, 2.5, 0.2, 4.0])
    row = crossed.with_interval(crossed.mean(people[cases.person, None], cases), skew=0).iloc[0]
    test = stats.ttest_1samp(people, 0)
    assert (row.p, row.low, row.high) == pytest.approx((test.pvalue, *test.confidence_interval()))


def test_a_second_scan_is_no_second_person():
    values, cases = design(4, 5)
    again = [*range(20), *range(5)]
    once, twice = crossed.mean(values, cases), crossed.mean(values[again], cases.iloc[again])
    pd.testing.assert_frame_equal(once.drop(columns="n_cases"), twice.drop(columns="n_cases"))


def test_a_missing_case_is_a_case_left_out():
    values, cases = design(5, 6)
    kept = (cases.person > 0) & (cases.index % 7 > 0)
    pd.testing.assert_frame_equal(
        crossed.mean(np.where(kept.to_numpy()[:, None], values, np.nan), cases),
        crossed.mean(values[kept], cases[kept]),
    )


def test_slopes_and_ratios():
    values, cases = design(5, 6, n_columns=2)
    x, y = values[:, :1], values[:, 1:]
    assert crossed.slope(y, x, cases).estimate[0] == pytest.approx(np.polyfit(*values.T, 1)[0])
    assert np.isnan(crossed.slope(y, np.full_like(x, 0.1), cases).estimate[0])
    up, down = (crossed.size_ratio(*np.abs(pair), cases).iloc[0] for pair in ((x, y), (y, x)))
    assert up.estimate == pytest.approx(np.abs(x).sum() / np.abs(y).sum())
    assert (up.p, up.estimate) == pytest.approx((down.p, 1 / down.estimate))


@pytest.mark.parametrize(("n_people", "n_donors", "lost"), [(4, 25, 0), (8, 5, 0), (6, 10, 0.3)])
def test_the_level_holds_where_a_t_test_of_the_cases_fails(n_people, n_donors, lost):
    values, cases = design(n_people, n_donors, n_columns=2000)
    assert (stats.ttest_1samp(values, 0).pvalue < 0.05).mean() > 0.25
    values[np.random.default_rng(1).random(values.shape) < lost] = np.nan
    assert 0.02 < (crossed.mean(values, cases).p < 0.05).mean() <= 0.07


@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_cover_skewed_effects_that_students_miss(sign):
    values, cases = design(8, 5, n_columns=2000)
    donors = np.random.default_rng(1).lognormal(-0.4, 0.8**0.5, (5, 2000))
    table = crossed.mean(sign * donors[cases.donor_person] + 0.1 * values, cases)
    plain, widened = (crossed.with_interval(table, skew) for skew in (0, crossed.SKEW_AT_ONE_LOAD))
    assert ((plain.low < sign) & (sign < plain.high)).mean() < 0.9
    assert ((widened.low < sign) & (sign < widened.high)).mean() > 0.92


def test_an_interval_that_spans_orders_of_magnitude_is_withheld():
    _, cases = design(3, 3)
    sizes = np.array([[0.01, 1.0], [0.1, 1.1], [9, 1.3]])[cases.donor_person]
    wide, narrow = crossed.with_interval(crossed.size(sizes, cases), skew=2).itertuples()
    assert np.isnan([wide.low, wide.high]).all()
    assert "too few donors" in wide.note
    assert 0 < narrow.low < narrow.estimate < narrow.high


@pytest.mark.parametrize(
    ("shape", "scale", "note"),
    [((2, 25), 1, "too few people (2)"), ((8, 1), 1, "donors (1)"), ((4, 4), 0, "the same")],
)
def test_no_claim_without_evidence(shape, scale, note):
    values, cases = design(*shape)
    row = crossed.with_interval(crossed.mean(100.1 + scale * values, cases), skew=2).iloc[0]
    assert row.estimate == pytest.approx(100, abs=3)
    assert row[["low", "high", "p"]].isna().all()
    assert note in row.note
