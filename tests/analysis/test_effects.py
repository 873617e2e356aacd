from dataclasses import replace

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from bids_lesionsim.analysis import effects
from bids_lesionsim.analysis.atrophy import recovered
from bids_lesionsim.analysis.gains import gains
from bids_lesionsim.analysis.ranking import ranking
from bids_lesionsim.analysis.rows import ALL, Scores, scored_rows
from tests.analysis.made_up import NAMES, made_up_results


def with_change(results, change):
    """The same study, with the volume change that `change` computes from its scored rows."""
    rows = scored_rows(results)
    values = np.where(rows.kind == "atrophy", rows.delta_volume_pct, change(rows))
    return replace(results, metrics=results.metrics.assign(delta_volume_pct=values))


def caudate(results, method="fusion"):
    table = effects.effects(Scores.of(results)).set_index("measure")
    return table[(table.method == method) & (table.structure == "Left-Caudate")]


def ranked(results):
    scores = Scores.of(results)
    tables = effects.effects(scores), effects.comparisons(scores), recovered(scores)
    return ranking(scores, results.metrics, *tables).set_index("method")


def test_planted_slopes_are_found_and_absent_ones_are_not():
    table = effects.effects(Scores.of(made_up_results(n_people=8, n_donors=20, doses_ml=(2, 5))))
    slopes = table.query("method == 'fusion' and measure == 'slope_pct_per_ml'")
    found, absent = (
        slopes[slopes.structure == name].iloc[0] for name in ("Left-Caudate", "Brain-Stem")
    )
    assert found.low_adjusted < found.low < 0.25 < found.high
    assert found.p_adjusted < 0.01
    assert absent.p_adjusted > 0.05


def test_controls_are_paired_and_doses_stay_out_of_the_means():
    def change(rows):
        host = rows.person.astype(int) + rows.host.str.endswith("2")
        size = host * rows.donor.str[1:].astype(float).fillna(1) * rows.dose_ml.fillna(1)
        return size * rows.kind.map({"lesion": -6, "sham": 2, "noise": -1, "healthy": 0})

    results = with_change(
        made_up_results(n_people=3, n_donors=3, n_rescans=1, doses_ml=(2,)), change
    )
    shuffled = replace(results, cases=results.cases.sample(frac=1, random_state=0))
    table, host, donor = caudate(shuffled), (1.5 + 2 + 3) / 3, 2
    expected = {
        "volume_bias_pct": -6 * host * donor,
        "bias_over_sham_pct": -8 * host * donor,
        "noise_abs_change_pct": host,
        "excess_over_noise_pct": 6 * host * donor - host,
        "excess_over_sham_pct": 4 * host * donor,
        "ratio_to_noise": 6 * donor,
        "ratio_to_sham": 3,
    }
    assert table.estimate[list(expected)].to_dict() == pytest.approx(expected)
    assert table.note["ratio_to_sham"] == "the same in every case"


@pytest.mark.parametrize("doses_ml", [(), (2, 5)])
def test_slopes_are_per_placed_ml_and_per_mm(doses_ml):
    results = made_up_results(doses_ml=doses_ml)
    by_load = with_change(results, lambda rows: -0.3 * rows.load_ml)
    assert caudate(by_load).estimate["slope_pct_per_ml"] == pytest.approx(-0.3)
    by_distance = with_change(results, lambda rows: 0.1 * rows.lesion_distance_mm - 9)
    assert caudate(by_distance).estimate["distance_slope_pct_per_mm"] == pytest.approx(-0.1)


def test_a_method_that_moves_for_no_reason_is_not_blamed_on_lesions():
    def jitter(rows):
        return np.random.default_rng(0).normal(0, 3, len(rows))

    results = with_change(made_up_results(), jitter)
    assert caudate(results).estimate["abs_change_pct"] > 1
    assert np.isnan(caudate(results).p["abs_change_pct"])
    assert set(ranked(results)[["above_noise", "above_sham"]].stack()) == {"not shown"}


def test_correction_is_holms_within_each_family():
    table = effects.effects(Scores.of(made_up_results(n_donors=20)))
    table = table.query("measure == 'volume_bias_pct'")
    for family in (
        table[(table.method == "first") & table.structure.isin(NAMES)],
        table[(table.method == "first") & ~table.structure.isin([*NAMES, ALL])],
        table[table.structure == ALL],
    ):
        assert family.p_adjusted.to_numpy() == pytest.approx(
            multipletests(family.p, method="holm")[1]
        )
        assert (
            (family.low_adjusted * family.high_adjusted > 0) == (family.p * len(family) < 0.05)
        ).all()


@pytest.mark.parametrize("n_donors", [19, 20])
def test_a_mean_over_whole_loads_has_an_interval_only_with_many_donors(n_donors):
    table = caudate(made_up_results(n_donors=n_donors, methods=("fusion",)))
    given = table[["low", "high", "low_adjusted"]].notna()
    assert given.loc["volume_bias_pct"].tolist() == [n_donors == 20] * 3
    assert ("too few donors" in table.note["volume_bias_pct"]) == (n_donors == 19)
    assert not given.loc[["ratio_to_noise", "delta_dice"]].any(axis=None)
    assert table.p[["volume_bias_pct", "ratio_to_noise"]].max() < 0.05
    agreement = table.loc["agreement_dice"]
    assert n_donors == 19 or agreement.low < agreement.estimate < agreement.high < 100


@pytest.mark.parametrize("manual_labels", [True, False])
def test_a_method_that_misses_real_change_is_unranked_and_last(manual_labels):
    design = {"methods": ("blind", "blurry", "good"), "manual_labels": manual_labels}
    table = ranked(made_up_results(sees={"blind": 0, "blurry": 0.45}, **design))
    assert table.abs_change_pct.idxmax() == table.index[0] == "good"
    assert table["rank"].fillna(0).tolist() == [1, 0, 0]
    assert table.atrophy_recovered_pct.tolist() == pytest.approx([85, 0, 45], abs=1)
    assert set(table.steadier_than) == {""}
    assert table.note[1:].str.contains("less than half").all()


def test_one_erratic_structure_neither_wins_nor_loses_a_rank():
    results = made_up_results(methods=("blind", "good"), sees={"blind": 0})
    rows = results.metrics
    erratic = (rows.case == "atrophy") & (rows.structure == NAMES[0]) & (rows.host < "sub-02")
    rows.loc[erratic, "delta_volume_pct"] = rows.method.map({"blind": -900, "good": 900})
    assert ranked(results)["rank"].fillna(0).to_dict() == {"good": 1, "blind": 0}


def test_a_smaller_error_that_comes_of_seeing_less_wins_no_rank():
    design = {"sensitivity": {"dull": 5, "sharp": 4}, "sees": {"dull": 0.55, "sharp": 1}}
    table = ranked(made_up_results(methods=("dull", "sharp"), **design))
    assert table.abs_change_pct.idxmin() == "dull"
    assert table["rank"].to_dict() == {"sharp": 1, "dull": 2}
    assert table.steadier_than["dull"] == ""


def test_without_the_atrophy_control_nothing_is_ranked():
    table = ranked(made_up_results(methods=("blind", "good"), sees={"blind": 0}, controls=()))
    assert table["rank"].isna().all()
    assert table.note.str.contains("no atrophy control").all()
    assert list(table.index) == ["good", "blind"]


def test_a_gain_is_measured_on_the_images_that_both_methods_segmented():
    def change(rows):
        remedied = rows.method == "fusion+mask"
        return (rows.load_ml * np.where(remedied, 0.25, 1)).mask(remedied & (rows.donor == "p06"))

    table = gains(Scores.of(with_change(made_up_results(), change)))
    assert table.gain_pct.tolist() == pytest.approx([75] * len(table))
    assert set(zip(table.plain, table.n_donors_helped, strict=True)) == {("fusion", 5)}


def test_the_ranking_follows_the_planted_order():
    table = ranked(made_up_results(n_people=8, n_donors=10, failure_rate=0.1))
    assert table["rank"].to_dict() == {"fusion+mask": 1, "fusion": 2, "first": 3}
    assert table.steadier_than.tolist() == ["fusion, first", "first", ""]
    assert table.above_sham["first"] == "yes"
    assert table.failure_pct.between(4, 16).all()
    assert table.healthy_dice["fusion"] - table.healthy_dice["first"] == pytest.approx(3)


def test_failing_on_the_heavy_donors_wins_no_rank():
    def change(rows):
        return rows.delta_volume_pct.mask((rows.method == "first") & (rows.load_ml > 9))

    table = ranked(with_change(made_up_results(methods=("fusion", "first")), change))
    assert table.abs_change_pct["first"] < table.abs_change_pct["fusion"]
    assert table["rank"].to_dict() == {"fusion": 1, "first": 2}


def test_methods_that_share_no_case_are_ordered_by_their_means():
    def change(rows):
        return rows.delta_volume_pct.mask((rows.method == "first") == (rows.person < "04"))

    results = made_up_results(methods=("first", "fusion"), sensitivity={"first": 9})
    assert ranked(with_change(results, change))["rank"].to_dict() == {"fusion": 1, "first": 2}


def test_a_control_that_changes_nothing_is_still_exceeded():
    def change(rows):
        return (5 + rows.delta_volume_pct.abs()) * (rows.kind == "lesion")

    assert set(ranked(with_change(made_up_results(), change)).above_noise) == {"yes"}


def test_fills():
    results = made_up_results(methods=("a", "a+fill", "a+wmfill"))
    scores = Scores.of(results)
    fills = effects.fills(scores, results.fills).set_index(["measure", "remedy"])
    assert fills.estimate["error_ratio_to_wmfill", "fill"] == pytest.approx(0.5, abs=0.02)
