"""The whole group-level analysis. docs/statistics.md describes every table."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bids_lesionsim.analysis import crossed, effects, loads
from bids_lesionsim.analysis.atrophy import recovered
from bids_lesionsim.analysis.gains import gains
from bids_lesionsim.analysis.paper import paper_tables
from bids_lesionsim.analysis.ranking import ranking
from bids_lesionsim.analysis.rescans import rescan_differences
from bids_lesionsim.analysis.results import Results
from bids_lesionsim.analysis.rows import ALL, Scores, known, load_column, whole_donor
from bids_lesionsim.errors import UsageError

_THALAMI = "Thalamus"


@dataclass(frozen=True, eq=False)
class Analysis:
    """Every table is there with all its columns, whatever the study. `summary` is JSON-ready."""

    tables: Mapping[str, pd.DataFrame]
    summary: dict[str, Any]


def analyse(results: Results, headline: str | None = None) -> Analysis:
    """`headline` names the structure or sum that the report's first screen is about."""
    scores = Scores.of(results)
    headline = _headline(scores, headline)
    measured, compared = effects.effects(scores), effects.comparisons(scores)
    atrophy = recovered(scores)
    tables = {
        "ranking": ranking(scores, results.metrics, measured, compared, atrophy),
        "effects": measured,
        "comparisons": compared,
        "doses": loads.doses(scores),
        "stated_loads": loads.at_stated_loads(scores),
        "whole_loads": loads.whole_loads(scores),
        "atrophy": atrophy,
        "rescans": rescan_differences(scores),
        "gains": gains(scores),
        "fills": effects.fills(scores, results.fills),
        **paper_tables(results, scores),
    }
    design = _design(scores, n_skipped=len(results.skipped))
    versions = results.provenance.method_versions
    design["imported"] = [name for name, own in versions.items() if own.get("origin") == "imported"]
    summary = {
        "design": design,
        "headline": headline,
        "inference": _inference(whole_donor(scores.cases)),
        "ranking": _records(tables["ranking"]),
        "biases": _records(_shown(measured, "volume_bias_pct")),
        "slopes": _records(_shown(measured, "slope_pct_per_ml")),
    }
    return Analysis(tables, summary)


def _headline(scores: Scores, asked: str | None) -> str:
    """By default both thalami, or else the first sum or structure of which a volume is known."""
    if asked is None:
        preferred = [name for name in (_THALAMI, *scores.sums) if name in scores.names]
        volumes = dict(zip(scores.names, scores["volume_mm3"].T, strict=True))
        return max([*preferred, *scores.structures], key=lambda n: known(volumes[n]).size > 0)
    alike = [name for name in scores.names if name.casefold() == asked.casefold()]
    if not alike:
        raise UsageError(
            f"--headline {asked}: the study has no such structure. "
            f"Choose from {', '.join(scores.names)}."
        )
    return asked if asked in alike else alike[0]


def _design(scores: Scores, n_skipped: int) -> dict[str, Any]:
    cases = scores.cases
    whole, column = whole_donor(cases), load_column(cases)
    loads_ml, stated_ml = whole["load_ml"], whole.groupby("donor")[column].mean()
    return {
        "n_hosts": cases["host"].nunique(),
        "n_people": cases["person"].nunique(),
        "n_lesioned_people": whole["person"].nunique(),
        "n_donors": cases["donor_person"].nunique(),
        "n_cases": len(cases),
        "n_lesion_cases": len(loads_ml),
        "n_skipped": n_skipped,
        **{
            f"{name}_load_ml": float(loads_ml.agg(name)) if len(loads_ml) else None
            for name in ("min", "median", "max")
        },
        "load_column": column,
        "stated_range_ml": [stated_ml.min(), stated_ml.max()] if len(whole) else None,
        "placed_share": loads_ml.sum() / whole[column].sum() if len(whole) else None,
        "doses_ml": sorted(cases["dose_ml"].dropna().unique().tolist()),
        "controls": sorted({"noise", "sham", "atrophy"} & set(cases["kind"])),
        "structures": list(scores.structures),
        "methods": list(scores.methods),
        "databases": sorted(map(str, cases["database"].dropna().unique())),
        "manual_labels": bool(known(scores["dice"]).size),
    }


def _inference(cases: pd.DataFrame) -> dict[str, Any]:
    shortage = crossed.shortage(cases["person"].nunique(), cases["donor_person"].nunique())
    reason = shortage if len(cases) else "no case has a whole donor's lesions"
    return {
        "possible": not reason,
        "reason": reason and f"{reason.capitalize()}.",
        "alpha": crossed.ALPHA,
        "min_units": crossed.MIN_UNITS,
    }


def _shown(measured: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The structures in which a measure survives correction, largest first."""
    rows = measured[(measured["measure"] == measure) & (measured["structure"] != ALL)]
    shown = rows[rows["p_adjusted"] < crossed.ALPHA]
    columns = ["method", "structure", "estimate", "low", "high", "p_adjusted"]
    return shown.sort_values("estimate", key=abs, ascending=False)[columns]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows of plain Python values, with None for NaN."""
    return json.loads(table.to_json(orient="records", double_precision=15))
