"""Looks up what the analysis found of the headline structure, for the report's sentences."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bids_lesionsim.analysis.atrophy import MIN_RECOVERED_PCT
from bids_lesionsim.analysis.crossed import ALPHA
from bids_lesionsim.analysis.rows import ALL
from bids_lesionsim.analysis.summary import Analysis
from bids_lesionsim.report import wording
from bids_lesionsim.segmenters.methods import Method, parse_method

NEW_LESIONS_ML = 10.0
_KEYS = {
    "ranking": ["method"],
    "effects": ["method", "structure", "measure"],
    "stated_loads": ["method", "structure", "measure", "stated_ml"],
    "atrophy": ["method", "structure"],
    "rescans": ["method", "structure"],
    "gains": ["method", "structure"],
}


@dataclass(frozen=True)
class NewLesions:
    """The change that `NEW_LESIONS_ML` make: measured `at_load`, or scaled from other loads."""

    bias_pct: float
    n_people: int
    n_donors: int
    at_load: bool
    low: float = float("nan")
    high: float = float("nan")
    abs_change_pct: float = float("nan")


def has_other_mask(method: Method) -> bool:
    """Whether its mask is better or worse than the one that a user would have."""
    return method.exact or method.flaw is not None


class Headline:
    """A tool is a plain segmenter or, if that was not run, its first remedy with a user's mask."""

    def __init__(self, analysis: Analysis) -> None:
        self.tables, self.design = analysis.tables, analysis.summary["design"]
        self.structure: str = analysis.summary["headline"]
        self.can_test: bool = analysis.summary["inference"]["possible"]
        self.words = wording.structure(self.structure)
        self._rows = {
            (name, *(getattr(row, key) for key in keys)): row
            for name, keys in _KEYS.items()
            for row in self.tables[name].itertuples()
        }
        variants: dict[str, list[Method]] = {}
        for method in map(parse_method, self.tables["ranking"]["method"]):
            variants.setdefault(method.segmenter, []).append(method)
        self.tools = [
            min(own, key=lambda m: (m.remedy is not None, has_other_mask(m))).name
            for own in variants.values()
        ]
        self.sighted = [t for t in self.tools if self.is_measured(t) and not self.is_blind(t)]

    def row(self, table: str, *key: Hashable) -> Any:
        return self._rows.get((table, *key))

    def effect(self, method: str, measure: str) -> Any:
        return self.row("effects", method, self.structure, measure)

    def is_measured(self, method: str) -> bool:
        return pd.notna(self.row("ranking", method).abs_change_pct)

    def has_headline(self, method: str) -> bool:
        return pd.notna(self.effect(method, "volume_bias_pct").estimate)

    def is_blind(self, method: str) -> bool:
        """Whether it misses most real change or, with no control to say, never moves at all."""
        recovered = self.recovered_pct(method, ALL)
        if pd.isna(recovered):
            return bool(self.row("ranking", method).abs_change_pct == 0)
        return recovered < MIN_RECOVERED_PCT

    def recovered_pct(self, method: str, structure: str) -> float:
        return float(self.row("atrophy", method, structure).recovered_pct)

    def direction(self, method: str, measure: str = "volume_bias_pct") -> int:
        """The sign of an effect that survives correction, or 0."""
        row = self.effect(method, measure)
        return (1 if row.estimate > 0 else -1) if row.p_adjusted < ALPHA else 0

    def bounds(self, method: str) -> dict[float | None, float]:
        """The far end of the bias's interval, by stated load; None stands for the whole loads.

        `NEW_LESIONS_ML` comes first.
        """
        loads_ml = sorted(set(self.tables["stated_loads"]["stated_ml"]))
        rows = {
            ml: self.row("stated_loads", method, self.structure, "volume_bias_pct", ml)
            for ml in sorted(loads_ml, key=lambda ml: ml != NEW_LESIONS_ML)
        } | {None: self.effect(method, "volume_bias_pct")}
        return {ml: max(-row.low, row.high) for ml, row in rows.items() if pd.notna(row.low)}

    def extremes(self, method: str, structure: str) -> tuple[Any, Any]:
        """The rows of `whole_loads` that hold the lowest and the highest change of any image."""
        rows = self.tables["whole_loads"]
        rows = rows[(rows["method"] == method) & (rows["structure"] == structure)]
        return rows.loc[rows["min_pct"].idxmin()], rows.loc[rows["max_pct"].idxmax()]

    def most_changed(self, method: str) -> list[Any]:
        """Each single structure's absolute change, the largest first."""
        names = self.design["structures"]
        rows = (self.row("effects", method, name, "abs_change_pct") for name in names)
        return sorted((r for r in rows if pd.notna(r.estimate)), key=lambda row: -row.estimate)

    def new_lesions(self, method: str) -> NewLesions | None:
        """None if no donor has even half as much."""
        bias, size = (
            self.row("stated_loads", method, self.structure, measure, NEW_LESIONS_ML)
            for measure in ("volume_bias_pct", "abs_change_pct")
        )
        slope = self.effect(method, "slope_pct_per_ml")
        if bias and bias.n_donors >= min(2, slope.n_donors):
            counts = bias.n_people, bias.n_donors
            return NewLesions(bias.estimate, *counts, True, bias.low, bias.high, size.estimate)
        if self.design["stated_range_ml"][1] < NEW_LESIONS_ML / 2:
            return None
        placed_ml = NEW_LESIONS_ML * self.design["placed_share"]
        return NewLesions(slope.estimate * placed_ml, slope.n_people, slope.n_donors, False)

    def remedies(self, tool: str) -> list[str]:
        """Those that were compared with it, from the largest gain over all structures down."""
        gains = self.tables["gains"].dropna(subset="gain_pct")
        own = gains[(gains["plain"] == tool) & (gains["structure"] == ALL)]
        return list(own.sort_values("gain_pct", ascending=False)["method"])

    def is_shown_steadier(self, method: str, other: str) -> bool:
        return other in self.row("ranking", method).steadier_than.split(", ")
