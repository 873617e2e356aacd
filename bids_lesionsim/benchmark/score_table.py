"""Each method's row of `score.tsv`, and its rank among the reference scores."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_lesionsim.analysis.atrophy import MIN_RECOVERED_PCT, recovered
from bids_lesionsim.analysis.ranking import BLIND, mean_dice
from bids_lesionsim.analysis.rescans import rescan_differences
from bids_lesionsim.analysis.results import Results
from bids_lesionsim.analysis.rows import ALL, CASE, Scores
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.benchmark.fixed_study import IMAGES, VERSION
from bids_lesionsim.tsv import read_table

REFERENCE_SCORES = Path(__file__).with_name("reference_scores.tsv")
# A method must not gain by leaving out what is hard.
FAILED = "not ranked: failed on some images"
PARTIAL = "not ranked: labels only some of the 15 structures"

_DIGITS = {
    "dice": 2,
    "lesion_error_pct": 3,
    "worst_lesion_error_pct": 1,
    "atrophy_recovered_pct": 1,
    "rescan_error_pct": 2,
    "failure_pct": 1,
    "cpu_s": 1,
}


def finished_part(results: Results) -> Results:
    """The benchmark's images alone, and the methods that have tried every one of them."""
    images = pd.DataFrame([(host, case.label) for host, case in IMAGES], columns=CASE)
    rows = results.metrics.merge(images, on=CASE)
    tried = rows[rows["status"] != "missing"].drop_duplicates([*CASE, "method"])
    counts = tried["method"].value_counts()
    metrics = rows[rows["method"].isin(counts.index[counts == len(images)])]
    return replace(results, cases=results.cases.merge(images, on=CASE), metrics=metrics)


def score_table(results: Results, cpu_s: Mapping[str, float | None]) -> pd.DataFrame:
    """`results` is a `finished_part`. docs/score.md defines the columns."""
    scores = Scores.of(results).only(PAPER_STRUCTURES)
    errors = np.abs(scores.of_kind("lesion")["delta_volume_pct"])
    by_method = pd.DataFrame(np.concatenate(errors.swapaxes(1, 2)), columns=scores.methods)
    failed = (results.metrics["status"] != "ok").groupby(results.metrics["method"]).mean()
    versions = results.provenance.method_versions
    table = pd.DataFrame(
        {
            "method": scores.methods,
            "dice": mean_dice(scores.of_kind("healthy")),
            "lesion_error_pct": by_method.mean(),
            "worst_lesion_error_pct": by_method.max(),
            "atrophy_recovered_pct": _overall(recovered(scores))["recovered_pct"],
            "rescan_error_pct": _overall(rescan_differences(scores))["abs_difference_pct"],
            "failure_pct": 100 * failed,
            "cpu_s": pd.Series(cpu_s, dtype=float),
            "benchmark": VERSION,
            "release": results.provenance.version,
            "tool_version": pd.Series({m: _tool_version(versions[m]) for m in scores.methods}),
        },
        index=list(scores.methods),
    )
    sees = table["atrophy_recovered_pct"] >= MIN_RECOVERED_PCT
    reasons = {
        BLIND: ~sees & table["atrophy_recovered_pct"].notna(),
        FAILED: table["failure_pct"] > 0,
        PARTIAL: by_method.isna().any() | ~sees,
    }
    notes = np.select(list(reasons.values()), list(reasons), "")
    return table.round(_DIGITS).assign(note=notes).reset_index(drop=True)


def reference_scores() -> pd.DataFrame:
    table = read_table(REFERENCE_SCORES)
    return table[table["benchmark"] == VERSION].assign(note=table["note"].fillna(""))


def ranked(own: pd.DataFrame, references: pd.DataFrame) -> pd.DataFrame:
    """Both together, by lesion error over atrophy recovered. The column `own` tells them apart."""
    table = pd.concat([own.assign(own=True), references.assign(own=False)], ignore_index=True)
    relative = table["lesion_error_pct"] / table["atrophy_recovered_pct"]
    table["rank"] = relative.where(table["note"] == "").rank(method="dense").astype("Int64")
    return table.sort_values("rank", kind="stable")


def _overall(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["structure"] == ALL].set_index("method")


def _tool_version(versions: Mapping[str, str]) -> str:
    """Names of one word are those of programs. The others are of settings and files."""
    programs = (name for name in versions if " " not in name and name != "threads")
    return ", ".join(f"{name} {versions[name]}" for name in programs)
