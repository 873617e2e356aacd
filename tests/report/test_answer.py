from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from bids_lesionsim.analysis.rows import scored_rows
from bids_lesionsim.analysis.summary import analyse
from bids_lesionsim.report.answer import answer
from bids_lesionsim.report.headline import Headline
from bids_lesionsim.report.results_text import results_paragraph
from tests.analysis.made_up import made_up_results


class Said(NamedTuple):
    size: str
    worst: str
    new_lesions: str
    rescans: str
    advice: str
    results: str


def said(results, headline=None):
    found = Headline(analyse(results, headline))
    answers = [" ".join(f"{p.lead} {p.text}" for p in each.points) for each in answer(found)]
    words = Said(*answers, results_paragraph(found))
    assert not any("n/a" in text or "nan" in text for text in words)
    return words


def study(**design):
    usual = {"n_people": 6, "n_donors": 12, "methods": ("fusion", "fusion+mask")}
    return made_up_results(**usual | design)


def with_metric(results, name, compute):
    return replace(results, metrics=results.metrics.assign(**{name: compute(scored_rows(results))}))


def test_a_planted_bias_answers_all_five_questions():
    results = study(sensitivity={"fusion": 3}, doses_ml=(8,), placed_share=0.8, n_rescans=2)
    rows = scored_rows(results).query("method == 'fusion' and structure == 'Left-Thalamus'")
    whole = rows[(rows.kind == "lesion") & rows.dose_ml.isna()].groupby("person").delta_volume_pct
    words = said(results, "Left-Thalamus")
    assert words.size.startswith(f"fusion: −{-whole.mean().mean():.2f}% with whole loads. At 10 ml")
    assert f"ml, by −{-whole.min().min():.2f}%." in words.size
    assert words.size.endswith("Lesions make the left thalamus look smaller.")
    assert "caudate, by" in words.worst
    # 8 placed ml, at 3 × 0.05% each.
    assert float(words.new_lesions.split()[1].rstrip("%")) == pytest.approx(1.2, abs=0.25)
    assert "apparent atrophy" in words.new_lesions
    assert "95% interval" in words.new_lesions
    assert "more than a real rescan's" in words.rescans
    assert words.advice.startswith("Use fusion+mask if you have lesion masks.")
    assert "Dice" not in words.advice
    assert "95% CI" in words.results


def test_changes_that_cancel_still_make_a_structure_the_worst():
    def change(rows):
        swing = np.where(rows.person.astype(int) % 2, 30, -30)
        return rows.delta_volume_pct.mask(
            (rows.structure == "Brain-Stem") & rows.donor.notna(), swing
        )

    worst = said(with_metric(study(n_donors=3), "delta_volume_pct", change)).worst
    assert worst.startswith("fusion: the brainstem, by 30.00% up or down.")
    assert "from −30.0 to +30.0%, which cancel to a mean of 0.00%" in worst


def test_with_no_bias_none_is_claimed():
    words = said(study(sensitivity={"fusion": 0, "fusion+mask": 0}))
    assert "is not significant" in words.size
    assert words.advice.startswith(("fusion+mask gains little.", "fusion+mask is no better"))


def test_an_effect_that_shams_have_too_is_not_laid_on_the_lesions():
    results = study(sensitivity={"fusion": 3})
    metrics = results.metrics.copy()
    lesioned = metrics.loc[metrics.case.str.startswith("ms")].drop(columns="case")
    metrics.loc[metrics.case.str.startswith("sham"), list(lesioned)] = lesioned.to_numpy()
    size = said(replace(results, metrics=metrics)).size
    assert "look smaller, though grafts of healthy tissue may do as much." in size


def test_a_remedy_that_costs_accuracy_is_given_with_its_price():
    def dice(rows):
        return rows.dice - 10 * (rows.method == "fusion+mask")

    assert "but Dice is lower by 9." in said(with_metric(study(), "dice", dice)).advice


def test_a_thin_study_claims_nothing_but_still_gives_the_remedys_gain():
    words = said(study(n_people=1, n_donors=2, sensitivity={"fusion": 30, "fusion+mask": 15}))
    assert "No size can be ruled out." in words.size
    assert "look smaller" not in words.size
    assert "scaled from other loads, no interval" in words.new_lesions
    assert words.rescans.startswith("fusion: unknown")
    assert words.advice.startswith("fusion+mask looks worth using. Its error is 50% less")
    assert "hosts (3 people or more)" in words.advice
    assert "95%" not in " ".join(words)


@pytest.mark.parametrize(
    ("sight", "controls", "why"),
    [(0, ["atrophy"], "measures 0%"), (0.3, ["atrophy"], "measures 30%"), (0, [], "never change")],
)
def test_a_blind_tool_is_neither_praised_nor_advised_to_fill(sight, controls, why):
    words = said(study(n_donors=3, methods=("x",), sees={"x": sight}, controls=controls))
    assert words.size.startswith("x: cannot be judged")
    assert why in words.size
    assert words.worst == words.new_lesions == words.rescans == ""
    assert words.advice.startswith("Do not measure atrophy with x.")
    assert "fill" not in words.advice
    assert "not ranked" in words.results


def test_what_the_study_lacks_is_asked_for():
    design = {"methods": ("fusion", "first"), "always_failing": ["first"], "controls": ()}
    words = said(study(n_donors=5, **design))
    assert "first: no result" in words.size
    assert "add fusion+fill to the study" in words.advice
    assert "36 of 36 images with first" in words.advice
    assert "doses (--loads 10) and the atrophy control" in words.advice


@pytest.mark.parametrize("other", ["fusion+mask+exact", "fusion+mask+erode1"])
def test_only_a_remedy_with_a_users_mask_is_advised_or_stands_for_its_tool(other):
    design = {"n_donors": 3, "sensitivity": {"fusion": 9, "fusion+mask": 3, other: 0}}
    advice = said(study(methods=("fusion", other), **design)).advice
    assert advice.startswith("Try fusion+mask: no remedy has had the mask")
    assert f"{other}: its error is" in advice
    assert said(study(methods=(other, "fusion+mask"), **design)).size.startswith("fusion+mask:")


def test_imported_results_are_not_sent_to_a_remedy_that_would_be_refused():
    results = study(n_donors=3, methods=("first", "theirs"))
    ran = replace(results.provenance, method_versions={"theirs": {"origin": "imported"}})
    assert "add first+fill to the study" in said(replace(results, provenance=ran)).advice
