"""The report's first screen: what the numbers say of the thalamus, and no more than they can."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bids_lesionsim.analysis.crossed import ALPHA, MIN_UNITS
from bids_lesionsim.analysis.effects import above_control
from bids_lesionsim.analysis.rows import ALL, whole_donor
from bids_lesionsim.analysis.summary import Analysis
from bids_lesionsim.report import wording
from bids_lesionsim.report.wording import listed, percent
from bids_lesionsim.segmenters.methods import parse_method

_THALAMI = {"Left-Thalamus": "left", "Right-Thalamus": "right"}
_CONTROLS = {"noise": "faint noise", "sham": "sham grafts"}


@dataclass(frozen=True)
class Point:
    """A few words to catch the eye, and the sentences that back them."""

    lead: str
    text: str


@dataclass(frozen=True)
class Answer:
    """By how much, whether that is more than noise, and what to do."""

    size: list[Point]
    noise: list[Point]
    advice: list[Point]


def answer(analysis: Analysis, rows: pd.DataFrame) -> Answer:
    """Speaks of each plain segmenter, and of its remedies as advice. `rows`: `scored_rows`."""
    findings = _Findings(analysis, rows)
    tools = findings.tools()
    return Answer(
        size=[findings.size(tool) for tool in tools],
        noise=[findings.noise(tool) for tool in tools if findings.measured(tool)],
        advice=list(findings.advice(tools)),
    )


def _intervals(thalami: list[Any]) -> list[str]:
    if not thalami or any(pd.isna(row.low) for row in thalami):
        return []
    spans = listed(f"{wording.span(row.low, row.high, signed=True)}%" for row in thalami)
    return [f"95% intervals: {spans}."]


def _is_shown(row: Any, sign: int) -> bool:
    """Whether an estimate has this sign, and survives correction."""
    return bool(row.p_adjusted < ALPHA and row.estimate * sign > 0)


def _where(some: list[str], sides: list[str]) -> str:
    return "" if some == sides else f" on the {some[0]}"


class _Findings:
    def __init__(self, analysis: Analysis, rows: pd.DataFrame) -> None:
        self._images = whole_donor(rows).dropna(subset="delta_volume_pct")
        self._design = analysis.summary["design"]
        self._ranking = {row.method: row for row in analysis.tables["ranking"].itertuples()}
        self._comparisons = analysis.tables["comparisons"]
        effects = analysis.tables["effects"]
        self._effects = {
            (row.method, row.measure, row.structure): row for row in effects.itertuples()
        }
        self._above = {control: above_control(effects, control) for control in _CONTROLS}

    def tools(self) -> list[str]:
        """For each segmenter, the plain method; the first remedy if that was not run."""
        tools: dict[str, str] = {}
        for method in self._design["methods"]:
            segmenter = parse_method(method).segmenter
            if segmenter not in tools or method == segmenter:
                tools[segmenter] = method
        return list(tools.values())

    def measured(self, method: str) -> bool:
        return pd.notna(self._ranking[method].abs_change_pct)

    def size(self, tool: str) -> Point:
        if not self.measured(tool):
            return Point(f"{tool}: no result.", "It has no pair of a healthy and a lesioned image.")
        thalami = self._thalami(tool, "volume_bias_pct")
        sides = [f"{side} {percent(row.estimate, signed=True)}" for side, row in thalami.items()]
        largest = max(self._known(tool, "volume_bias_pct"), key=lambda row: abs(row.estimate))
        sentences = _intervals(list(thalami.values()))
        if sentences:
            shown = [*self._direction(tool), *self._slope(tool)]
            sentences += shown or ["The corrected tests cannot tell this from chance."]
        sentences += self._worst_image(tool)
        sentences.append(
            f"The largest mean of any structure is the {wording.structure(largest.structure)}'s, "
            f"{percent(largest.estimate, signed=True)}."
        )
        return Point(f"{tool}: {', '.join(sides) or 'labels no thalamus'}.", " ".join(sentences))

    def noise(self, tool: str) -> Point:
        controls = [name for name in _CONTROLS if self._known(tool, f"{name}_abs_change_pct")]
        if not controls:
            return Point(f"{tool}: unknown.", "It has no result on a noise or a sham control.")
        sentences = []
        if self._thalami(tool, "abs_change_pct"):
            floors = listed(
                f"{self._thalamus_size(tool, f'{name}_abs_change_pct')} with {_CONTROLS[name]}"
                for name in controls
            )
            change = self._thalamus_size(tool, "abs_change_pct")
            sentences.append(
                f"Up or down, a thalamus moves by {change} with lesions, against {floors}."
            )
        overall = {c: self._effects[tool, f"ratio_to_{c}", ALL] for c in controls}
        if multiples := [
            f"{wording.number(row.estimate, 1)} times {control}"
            for control, row in overall.items()
            if row.p_adjusted < ALPHA and row.estimate > 1
        ]:
            sentences.append(f"Over all structures, the change is {listed(multiples)}.")
        return Point(f"{tool}: {self._verdict(tool, controls)}.", " ".join(sentences))

    def advice(self, tools: list[str]) -> Iterator[Point]:
        measured = [tool for tool in tools if self.measured(tool)]
        ranked = [tool for tool in measured if pd.notna(self._ranking[tool].rank)]
        if measured and not ranked:
            yield Point(
                "Add people or donors.",
                f"It takes {MIN_UNITS} of each to say anything beyond these images.",
            )
        for tool in ranked:
            yield from self._remedy(tool)
        if bounds := [bound for tool in ranked for bound in self._bound(tool)]:
            yield Point(
                "Doubt small differences between groups.",
                f"The intervals allow the mean thalamus to shift by {listed(bounds)}. "
                "Heavier loads than this study's may shift it further.",
            )
        verdicts = [self._exceeds(tool, "noise", name) for tool in ranked for name in _THALAMI]
        if False in verdicts and True not in verdicts:
            yield Point(
                "Add people and donors for a firmer answer.",
                "An effect that is not shown may still be there.",
            )
        if failing := [row for row in self._ranking.values() if row.n_failed]:
            counts = (f"{row.n_failed:,} of {row.n_cases:,} with {row.method}" for row in failing)
            yield Point("Check the failures.", f"Images that got no result: {listed(counts)}.")
        if not self._design["controls"]:
            yield Point("Add controls.", "Run again with --controls noise sham.")

    def _direction(self, tool: str) -> Iterator[str]:
        """A bias that shams may have too is not laid on the lesions alone."""
        thalami = self._thalami(tool, "volume_bias_pct")
        over_sham = self._thalami(tool, "bias_over_sham_pct")
        for look, sign in ("smaller", -1), ("larger", 1):
            if firm := [side for side, row in thalami.items() if _is_shown(row, sign)]:
                subject = "thalamus" if len(firm) > 1 else f"{firm[0]} thalamus"
                yield f"Lesions make the {subject} look {look}."
                doubtful = [s for s in firm if s in over_sham and not _is_shown(over_sham[s], sign)]
                if doubtful:
                    yield f"That is not shown to exceed sham grafts{_where(doubtful, firm)}."

    def _slope(self, tool: str) -> Iterator[str]:
        if slopes := [
            f"{wording.number(row.estimate, 3, signed=True, unit='%')} ({side})"
            for side, row in self._thalami(tool, "slope_pct_per_ml").items()
            if row.p_adjusted < ALPHA
        ]:
            yield f"Each ml of lesions moves the volume by {listed(slopes)}."

    def _worst_image(self, tool: str) -> Iterator[str]:
        """A mean over light and heavy loads hides what a heavy one does."""
        rows = self._images
        rows = rows[(rows["method"] == tool) & rows["structure"].isin(_THALAMI)]
        if len(rows) > len(_THALAMI):
            worst = rows.loc[rows["delta_volume_pct"].abs().idxmax()]
            change = percent(worst["delta_volume_pct"], signed=True)
            yield f"The worst image, with {worst['load_ml']:.1f} ml, has {change}."

    def _verdict(self, tool: str, controls: list[str]) -> str:
        """Of the thalami against the first control, with a caveat if the second is not passed."""
        tests = [
            {side: self._exceeds(tool, control, name) for name, side in _THALAMI.items()}
            for control in controls
        ]
        if set(tests[0].values()) == {None}:
            return "cannot be tested"
        first, *others = ([side for side, passed in test.items() if passed] for test in tests)
        if not first:
            return "not shown for the thalamus"
        verdict = "yes" if len(first) == len(_THALAMI) else f"yes, on the {first[0]}"
        doubtful = [side for passed in others for side in first if side not in passed]
        if not doubtful:
            return verdict
        return f"{verdict}, but not shown to exceed sham grafts{_where(doubtful, first)}"

    def _exceeds(self, tool: str, control: str, structure: str) -> bool | None:
        """None with no test."""
        sign = self._above[control].get((tool, structure))
        return None if pd.isna(sign) else bool(sign > 0)

    def _remedy(self, tool: str) -> Iterator[Point]:
        """The steadiest remedy that was given the true mask, if it is shown to help."""
        own, plain = self._ranking[tool], parse_method(tool)
        remedies = [
            row
            for name, row in self._ranking.items()
            if (method := parse_method(name)).segmenter == plain.segmenter
            and method.remedy
            and not (method.flaw or method.exact)
            and name != tool
            and self.measured(name)
        ]
        if not remedies:
            if not plain.remedy:
                how = f"Filling lesions beforehand may steady it: {tool}+fill, or lesionsim fill."
                yield Point(f"Try a remedy for {tool}.", how)
            return
        shown = [row for row in remedies if tool in row.steadier_than.split(", ")]
        best = (shown or remedies)[0]
        figures = (
            f"{percent(best.abs_change_pct)} on average, against {percent(own.abs_change_pct)}"
        )
        if shown:
            yield Point(
                f"Use {best.method} if you have lesion masks.",
                f"Volumes then move by {figures}{self._price(best.method, tool)}.",
            )
        else:
            yield Point(
                f"No remedy is shown to help {tool}.",
                f"With {best.method}, volumes move by {figures} without it.",
            )

    def _price(self, remedy: str, tool: str) -> str:
        pairs = self._comparisons
        pairs = pairs[(pairs["structure"] == ALL) & (pairs["measure"] == "dice")]
        for row in pairs[pairs["p_adjusted"] < ALPHA].itertuples():
            better, worse = (row.method, row.other) if row.estimate > 0 else (row.other, row.method)
            if (better, worse) == (tool, remedy):
                return f", but Dice is lower by {wording.number(abs(row.estimate))}"
        return ""

    def _bound(self, tool: str) -> Iterator[str]:
        """The end of the thalami's intervals that lies farthest from zero."""
        rows = self._thalami(tool, "volume_bias_pct").values()
        if ends := [abs(end) for row in rows for end in (row.low, row.high) if pd.notna(end)]:
            yield f"{percent(max(ends))} with {tool}"

    def _known(self, method: str, measure: str) -> list[Any]:
        rows = (
            self._effects[method, measure, structure] for structure in self._design["structures"]
        )
        return [row for row in rows if pd.notna(row.estimate)]

    def _thalami(self, method: str, measure: str) -> dict[str, Any]:
        rows = self._known(method, measure)
        return {_THALAMI[row.structure]: row for row in rows if row.structure in _THALAMI}

    def _thalamus_size(self, method: str, measure: str) -> str:
        sizes = [row.estimate for row in self._thalami(method, measure).values()]
        return percent(pd.Series(sizes, dtype=float).mean())
