from dataclasses import replace

import numpy as np
import pytest

from bids_lesionsim.analysis import loads
from bids_lesionsim.analysis.atrophy import recovered
from bids_lesionsim.analysis.rescans import rescan_differences
from bids_lesionsim.analysis.rows import ALL, Scores, scored_rows
from tests.analysis.made_up import made_up_results

pytestmark = pytest.mark.filterwarnings("error")


def scored(results, **metrics):
    """With the metrics that each function computes from the study's scored rows."""
    rows = scored_rows(results)
    values = {name: compute(rows) for name, compute in metrics.items()}
    return Scores.of(replace(results, metrics=results.metrics.assign(**values)))


def bias(table, load):
    rows = table[(table.structure == "Brain-Stem") & (table.measure == "volume_bias_pct")]
    return rows.set_index(["method", load])


def test_a_dose_comes_from_the_donors_that_can_supply_it():
    results = made_up_results(doses_ml=(2, 15), methods=("a",))
    table = bias(loads.doses(scored(results, delta_volume_pct=lambda r: r.load_ml)), "dose_ml")
    assert table[["estimate", "n_donors"]].to_numpy().tolist() == [[2, 6], [15, 2]]


@pytest.mark.parametrize(("share", "kind", "expected"), [(0.8, "drawn", 8), (np.nan, "placed", 10)])
def test_a_stated_load_is_in_drawn_ml_where_those_are_known(share, kind, expected):
    results = made_up_results(doses_ml=(7,), methods=("a",), placed_share=share)
    table = loads.at_stated_loads(scored(results, delta_volume_pct=lambda rows: rows.load_ml))
    row = bias(table, "stated_ml").loc["a", 10]
    assert (row.estimate, row.volume_is) == (pytest.approx(expected), kind)


def test_a_stated_load_takes_each_donors_nearest_case_that_the_method_ran_on():
    def curved(rows):
        return (rows.load_ml**2).mask((rows.method == "slow") & rows.dose_ml.notna())

    # The whole loads are about 3, 7, 17 and 40 ml.
    results = made_up_results(n_donors=4, doses_ml=(10,), methods=("quick", "slow"))
    cases = results.cases.assign(drawn_ml=results.cases.load_ml.replace({0: np.nan}))
    whole = cases.case == "msp02"
    cases.loc[whole, ["load_ml", "drawn_ml"]] = 8.0
    scores = scored(replace(results, cases=cases), delta_volume_pct=curved)
    table = bias(loads.at_stated_loads(scores), "stated_ml")
    assert table.loc["quick", 10][["estimate", "n_donors"]].tolist() == pytest.approx([280 / 3, 3])
    assert table.loc["slow", 10][["estimate", "n_donors"]].tolist() == pytest.approx([80, 1])
    assert table.loc["slow", 10][["low", "high"]].isna().all()


def test_a_dose_that_one_host_alone_could_take_loses_no_other_host():
    results = made_up_results(n_people=3, n_donors=1, doses_ml=(2,), methods=("a",))
    cases = results.cases.query("dose_ml.isna() or person == '01'")
    table = loads.at_stated_loads(Scores.of(replace(results, cases=cases)))
    assert bias(table, "stated_ml").n_people["a", 2] == 3


def test_the_share_recovered_counts_each_person_once_and_only_real_changes():
    def true(rows):
        return rows.structure.map({"Brain-Stem": -0.5, "Left-Caudate": 4}).fillna(-5)

    def measured(rows):
        return true(rows) * np.where(rows.person == "01", 0.3, 0.9)

    results = made_up_results(n_people=3, n_rescans=1, n_donors=0, methods=("a",))
    table = recovered(scored(results, true_delta_volume_pct=true, delta_volume_pct=measured))
    shares = table.set_index("structure").recovered_pct
    assert shares[["Left-Caudate", "Thalamus", ALL]].tolist() == pytest.approx([70] * 3)
    assert np.isnan(shares["Brain-Stem"])


@pytest.mark.parametrize(("n_people", "given"), [(5, False), (6, True)])
def test_the_share_recovered_has_an_interval_only_with_enough_people(n_people, given):
    table = recovered(Scores.of(made_up_results(n_people=n_people, n_donors=0, methods=("a",))))
    assert set(table.low.notna()) == {given}
    assert set(table.note.str.startswith("too few people")) == {not given}


def test_rescans_are_set_against_their_own_person():
    def volume(rows):
        return rows.person.astype(int) * np.where(rows.host.str.endswith("2"), 101, 99)

    results = made_up_results(n_people=4, n_rescans=2, n_donors=0, methods=("a",))
    table = rescan_differences(scored(results, volume_mm3=volume))
    assert table.abs_difference_pct.tolist() == pytest.approx([2] * len(table))
    assert set(table.n_people) == {2}
