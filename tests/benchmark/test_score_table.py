from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bids_lesionsim.analysis.ranking import BLIND
from bids_lesionsim.benchmark import score_table as module
from bids_lesionsim.benchmark.fixed_study import VERSION
from bids_lesionsim.benchmark.score_table import (
    FAILED,
    PARTIAL,
    finished_part,
    ranked,
    reference_scores,
    score_table,
)
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.report.score_page import write_score_page
from bids_lesionsim.simulation import atrophy, toolbox
from bids_lesionsim.tsv import write_table
from tests.analysis.made_up import made_up_results

SMALL = {"n_people": 3, "n_rescans": 2, "n_donors": 3, "doses_ml": (2,)}


def scores_of(results):
    return score_table(results, {"good": 1.25}).set_index("method", drop=False)


def test_lesion_errors_are_those_of_every_lesion_image_and_no_control():
    results = made_up_results(methods=("good",), **SMALL)
    lesions = results.cases.loc[results.cases.kind == "lesion", ["host", "case"]]
    errors = results.metrics.merge(lesions).delta_volume_pct.abs()
    row = scores_of(results).loc["good"]
    assert row.lesion_error_pct == pytest.approx(errors.mean(), abs=1e-3)
    assert row.worst_lesion_error_pct == pytest.approx(errors.max(), abs=0.1)
    assert row.atrophy_recovered_pct == pytest.approx(85, abs=5)
    assert (row.failure_pct, row.cpu_s, row.benchmark, row.note) == (0, 1.2, VERSION, "")


def test_no_rank_is_won_by_ignoring_the_image_or_by_leaving_something_out():
    methods = ("blind", "frail", "partial", "good", "poor")
    strengths = {"blind": 0, "frail": 0.1, "partial": 0.1, "good": 1, "poor": 3}
    results = made_up_results(methods=methods, sees={"blind": 0}, sensitivity=strengths, **SMALL)
    rows = results.metrics.copy()
    failed = (rows.method == "frail") & (rows.case == "msp03")
    unlabelled = (rows.method == "partial") & (rows.structure != "Brain-Stem")
    rows.loc[failed | unlabelled, rows.select_dtypes(float).columns] = np.nan
    rows.loc[failed, "status"] = "failed"
    table = ranked(scores_of(replace(results, metrics=rows)), reference_scores()[:0])
    assert list(table.method) == ["good", "poor", "blind", "frail", "partial"]
    assert list(table.note) == ["", "", BLIND, FAILED, PARTIAL]
    assert list(table["rank"].fillna(0)) == [1, 2, 0, 0, 0]


def test_only_the_benchmarks_images_count_and_a_method_needs_them_all(monkeypatch):
    images = {("sub-01_ses-1", HEALTHY), ("sub-01_ses-1", Case("lesion", "p01"))}
    monkeypatch.setattr(module, "IMAGES", images)
    results = made_up_results(methods=("done", "stopped"), **SMALL)
    rows = results.metrics
    rows.loc[(rows.method == "stopped") & (rows.case == "msp01"), "status"] = "missing"
    part = finished_part(results)
    assert set(part.metrics.method) == {"done"}
    assert sorted(part.cases.case) == ["healthy", "msp01"]


def test_scores_of_another_version_are_never_mixed_in(tmp_path, monkeypatch):
    shipped = reference_scores()
    older = shipped.assign(benchmark="lesionsim-0", method="older")
    write_table(tmp_path / "scores.tsv", pd.concat([older, shipped]))
    monkeypatch.setattr(module, "REFERENCE_SCORES", tmp_path / "scores.tsv")
    assert list(reference_scores().method) == list(shipped.method)


def test_the_shipped_scores_are_whole():
    table = reference_scores()
    assert {"fusion", "vote", "greedy", "samseg", "brainchop"} <= set(table.method)
    assert table.notna().all(axis=None)


def test_other_images_would_need_another_version():
    remedy = "raise the benchmark's VERSION, and run benchmarks/reference-scores"
    algorithms = [*toolbox.versions(Settings()).values(), str(atrophy.ALGORITHM)]
    assert (VERSION, ".".join(algorithms)) == ("lesionsim-1", "2.1.1.1.1.1.1"), remedy


def test_the_page_keeps_a_tools_version_as_text(tmp_path):
    own = scores_of(made_up_results(methods=("good",), **SMALL)).assign(tool_version="<script>")
    write_score_page(tmp_path / "score.html", VERSION, ranked(own, reference_scores()), None)
    page = (tmp_path / "score.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert "samseg" in page
