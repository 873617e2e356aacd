import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from bids_lesionsim.analysis.rows import POOLED, scored_rows, whole_donor
from bids_lesionsim.analysis.summary import analyse
from bids_lesionsim.errors import UsageError
from tests.analysis.made_up import made_up_results

pytestmark = pytest.mark.filterwarnings("error")

STUDY = made_up_results(
    n_people=10,
    n_rescans=2,
    doses_ml=(2,),
    databases=("a", "b"),
    methods=("fusion", "fusion+fill", "first"),
)
ODD_STUDIES = {
    "one case": {"n_people": 1, "n_donors": 1, "controls": (), "methods": ("fusion",)},
    "no lesions": {"n_donors": 0},
    "no methods": {"methods": ()},
    "healthy images alone": {"methods": (), "n_donors": 0, "controls": ()},
    "no labels or controls": {"manual_labels": False, "controls": ()},
    "one method failed": {"always_failing": ("first",)},
    "the only method failed": {"methods": ("first",), "always_failing": ("first",)},
    "a remedy alone": {"methods": ("first+wmfill",)},
}


@cache
def analysis():
    return analyse(STUDY)


def pooled(name, **values):
    table = analysis().tables[f"paper_{name}"]
    for column, value in {"database": POOLED, **values}.items():
        table = table[table[column] == value]
    return table


@pytest.mark.parametrize("name", ODD_STUDIES)
def test_any_study_gives_every_table_and_says_why_a_test_is_missing(name):
    odd = analyse(made_up_results(**ODD_STUDIES[name]))
    json.dumps(odd.summary, allow_nan=False)
    assert list(odd.tables) == list(analysis().tables)
    for key, table in odd.tables.items():
        assert list(table) == list(analysis().tables[key])
        if "p" in table:
            lacking = table.low.isna() if "low" in table else table.p.isna()
            assert (lacking == (table.note != "")).all(), key


def test_a_study_of_which_nothing_is_finished():
    empty = {name: getattr(STUDY, name)[:0] for name in ("cases", "metrics", "fills")}
    nothing = analyse(replace(STUDY, **empty, lesions=STUDY.lesions[["host", "case", "donor"]][:0]))
    assert nothing.summary["design"]["n_cases"] == 0


def test_two_people_scanned_twice_are_too_few_for_any_claim():
    small = analyse(made_up_results(n_people=2, n_rescans=2, n_donors=25))
    assert not small.summary["inference"]["possible"]
    assert "Too few people (2)" in small.summary["inference"]["reason"]
    assert small.summary["biases"] == small.summary["slopes"] == []
    assert small.tables["ranking"][["rank", "low", "above_noise"]].isna().all(axis=None)
    assert small.tables["effects"].p.isna().all()


def test_a_method_that_always_fails_is_last_and_leaves_the_others_ranked():
    tables = analyse(made_up_results(always_failing=("first",))).tables
    last = tables["ranking"].iloc[-1]
    assert (last.method, last.failure_pct, np.isnan(last["rank"])) == ("first", 100, True)
    assert tables["paper_table5_volume_ranks"]["rank"].notna().tolist() == [True, True, False]


def test_the_headline_is_both_thalami_or_what_is_asked_for():
    assert analysis().summary["headline"] == "Thalamus"
    small = made_up_results(n_people=1, n_donors=0, methods=("fusion",))
    assert analyse(small, "left-caudate").summary["headline"] == "Left-Caudate"
    with pytest.raises(UsageError, match=r"Choose from Left-Thalamus, .*Deep-Grey"):
        analyse(small, "Cortex")


def test_table_3_takes_every_host_once_for_each_segmenter():
    cases = STUDY.cases[(STUDY.cases.kind == "healthy") | (STUDY.cases.person == "01")]
    metrics = STUDY.metrics[
        ~STUDY.metrics.method.eq("fusion+fill") | STUDY.metrics.host.eq(cases.host[0])
    ]
    tables = analyse(replace(STUDY, cases=cases, metrics=metrics)).tables
    table = tables["paper_table3_dice"].query("database == @POOLED and structure == 'Brain-Stem'")
    dice = STUDY.metrics.query("case == 'healthy' and structure == 'Brain-Stem'")
    assert table[["method", "n", "best", "significantly_best"]].to_numpy().tolist() == [
        ["fusion", 12, True, True],
        ["first", 12, False, False],
    ]
    assert table.sd.iloc[1] == pytest.approx(dice.dice[dice.method == "first"].std())
    assert len(tables["paper_table1_hosts"]) == 2


def test_table_2_counts_each_donors_lesions_once():
    (row,) = analysis().tables["paper_table2_donors"].itertuples()
    assert (row.n_donors, row.min_lesions, row.min_lesion_mm3) == (6, 5, 12)
    assert row.max_load_ml == pytest.approx(42, abs=5)


def test_scores_and_ranks_reward_the_steadier_method():
    scores = pooled("figure4_volume_scores", structure="Left-Caudate")
    assert scores.score.tolist() == pytest.approx([0, 2 / 3, -2 / 3])
    table = pooled("table5_volume_ranks")
    assert table.method.tolist() == ["fusion+fill", "fusion", "first"]
    assert table["rank"].iloc[0] == 1 < table["rank"].iloc[2]
    assert table.sd.iloc[2] == pytest.approx(
        pooled("figure4_volume_scores", method="first").score.std(ddof=1)
    )


def test_the_papers_numbers_come_from_whole_donors_of_one_database():
    where = {"database": "b", "structure": "Left-Caudate", "method": "first"}
    rows = whole_donor(scored_rows(STUDY)).query("database == 'b' and method == 'first'")
    per_case = rows.delta_dice.abs().groupby([rows.host, rows.case]).mean()
    overall = pooled("mean_changes", database="b", method="first", measure="delta_dice")
    assert overall[["n", "mean"]].iloc[0].tolist() == pytest.approx([36, per_case.mean()])

    rows = rows[rows.structure == "Left-Caudate"]
    r = pooled("correlations", **where, measure="abs_delta_dice").r.item()
    assert r == pytest.approx(rows.load_ml.corr(rows.delta_dice.abs()))
    boxes = pooled("figure3_changes", **where, measure="delta_dice")
    assert boxes["median"].tolist() == rows.groupby("overlaid").delta_dice.median().tolist()
    counts = pooled("lesion_counts", database="b", structure="Left-Caudate")
    assert counts.n_overlaid.item() == rows.overlaid.sum() > 0


def test_figure_5_is_positive_where_an_overlying_lesion_does_more_harm():
    harm = STUDY.metrics.assign(delta_volume_mm3=-10 - 50 * STUDY.metrics.overlaid)
    table = analyse(replace(STUDY, metrics=harm)).tables["paper_figure5_overlaid"]
    tested = table[(table.n_overlaid > 3) & (table.n_clear > 3)]
    assert set(zip(tested.score, tested.overlaid_mm3, tested.clear_mm3, strict=True)) == {
        (1, 60, 10)
    }


def test_the_manual_names_every_table_and_column():
    manual = (Path(__file__).parents[2] / "docs" / "statistics.md").read_text()
    names = {name for key, table in analysis().tables.items() for name in (key, *table)}
    names |= {*analysis().tables["effects"].measure, *analysis().tables["comparisons"].measure}
    assert {name for name in names if f"`{name}`" not in manual} == set()
