"""The charts of the report's own analysis. Each is None when the study has nothing for it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bids_lesionsim.analysis.crossed import ALPHA
from bids_lesionsim.analysis.rows import study_sums, whole_donor
from bids_lesionsim.anatomy.structures import Structure
from bids_lesionsim.report import drawing, wording
from bids_lesionsim.report.drawing import BLUE, GREY, INK, VERMILION

Styles = Mapping[str, Mapping[str, Any]]

_CHANGE = "Volume change (%)"
_NOISE_COLOUR = "#ccd3da"
_DISTANCE_BINS_MM = (-1, 0, 2, 5, 10, 20, np.inf)
_DISTANCE_NAMES = ("overlaid", "to 2", "2–5", "5–10", "10–20", "over 20")


def bias(effects: pd.DataFrame, structures: Sequence[Structure], styles: Styles) -> Figure | None:
    """Each structure's mean change and its interval, over the band that noise alone covers."""
    places = drawing.positions(each.name for each in structures)
    effects = effects[effects["structure"].isin(places)].dropna(subset="estimate")
    biases = effects[effects["measure"] == "volume_bias_pct"]
    floors = effects[effects["measure"] == "noise_abs_change_pct"]
    methods = biases["method"].unique()
    if not len(methods):
        return None
    figure = Figure((4.4, 0.8 + len(places) * max(0.19, 0.062 * len(methods))))
    axes = figure.subplots()
    for method, offset in zip(methods, drawing.dodge(len(methods), 0.8), strict=True):
        rows, floor = biases[biases["method"] == method], floors[floors["method"] == method]
        y = floor["structure"].map(places) + offset
        width = floor["estimate"]
        axes.barh(y, 2 * width, 0.8 / len(methods), -width, color=_NOISE_COLOUR, linewidth=0)
        y, look = rows["structure"].map(places) + offset, styles[method]
        firm = rows["p_adjusted"] < ALPHA
        axes.hlines(y, rows["low"], rows["high"], look["color"], linewidth=0.9)
        axes.plot(rows["estimate"][firm], y[firm], linestyle="", **look)
        axes.plot(rows["estimate"][~firm], y[~firm], linestyle="", mfc="white", mew=0.8, **look)
    axes.set_yticks(range(len(places)), [_title(name) for name in places])
    between = np.arange(1, len(places)) - 0.5
    axes.hlines(between, 0, 1, "#e6eaee", lw=0.6, transform=axes.get_yaxis_transform())
    axes.axvline(0, color=INK, linewidth=0.5, zorder=1)
    axes.set(ylim=(len(places) - 0.5, -0.5), xlabel="Mean volume change with lesions (%)")
    axes.use_sticky_edges = False
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    noise = [Patch(color=_NOISE_COLOUR, label="noise floor")] if len(floors) else []
    _legend(figure, [*_keys(methods, styles), *noise])
    return figure


def volume_changes(rows: pd.DataFrame, structures: Sequence[Structure]) -> Figure | None:
    groups = {
        "noise": (GREY, rows[rows["kind"] == "noise"]),
        "sham": (BLUE, rows[rows["kind"] == "sham"]),
        "lesions": (VERMILION, whole_donor(rows)),
    }
    return drawing.box_plots(groups, "delta_volume_pct", _CHANGE, structures)


def accuracy(rows: pd.DataFrame, structures: Sequence[Structure]) -> Figure | None:
    groups = {
        "healthy": (BLUE, rows[rows["kind"] == "healthy"]),
        "lesions": (VERMILION, whole_donor(rows)),
    }
    return drawing.box_plots(groups, "dice", "Dice against the reference labels", structures)


def dose_curves(
    doses: pd.DataFrame, rows: pd.DataFrame, structures: Sequence[Structure], styles: Styles
) -> Figure | None:
    """Mean change against lesion volume: by dose, or by donor in a study that has no doses."""
    points = doses[doses["measure"] == "volume_bias_pct"].sort_values("load_ml")
    by_dose = not points.empty
    if not by_dose:
        by_donor = whole_donor(rows).groupby(["method", "structure", "donor"], sort=False)
        points = by_donor.agg(load_ml=("load_ml", "mean"), estimate=("delta_volume_pct", "mean"))
        points = points.reset_index()
    by_name = {each.name: each for each in structures}
    points = points[points["structure"].isin(by_name)].dropna(subset="estimate")
    if points.empty:
        return None
    pair = {
        name: s.name for s in study_sums(structures) if len(s.members) == 2 for name in s.members
    }
    titles = list(dict.fromkeys(pair.get(name, name) for name in by_name))
    n_rows = -(-len(titles) // 4)
    figure = Figure((drawing.PAGE_WIDTH_IN, 0.7 + 1.6 * n_rows))
    panels = {title: figure.add_subplot(n_rows, 4, i) for i, title in enumerate(titles, 1)}
    for (method, structure), own in points.groupby(["method", "structure"], sort=False):
        axes, right = panels[pair.get(structure, structure)], by_name[structure].side == "right"
        look = {**styles[method], "mew": 0.8, "mfc": "white" if right else None}
        line = ("--" if right else "-") if by_dose else ""
        axes.plot(own["load_ml"], own["estimate"], linestyle=line, **look)
        if by_dose:
            axes.vlines(own["load_ml"], own["low"], own["high"], look["color"], lw=0.6, alpha=0.6)
    for title, axes in panels.items():
        axes.set_title(_title(title))
        axes.axhline(0, color=INK, linewidth=0.5, zorder=1)
        axes.set_xlim(left=0)
    figure.supxlabel("Placed lesion volume (ml)", fontsize="medium")
    figure.supylabel(_CHANGE, fontsize="medium")
    sides = [
        Line2D([], [], color=INK, marker="o", linestyle="", mfc=face, label=side)
        for side, face in (("left", INK), ("right", "white"))
    ]
    _legend(figure, [*_keys(points["method"].unique(), styles), *sides])
    return figure


def distance(rows: pd.DataFrame, styles: Styles) -> Figure | None:
    """Mean absolute change by distance to the nearest lesion, all structures together."""
    rows = whole_donor(rows).dropna(subset=["lesion_distance_mm", "delta_volume_pct"])
    if rows.empty:
        return None
    bins = pd.cut(rows["lesion_distance_mm"], _DISTANCE_BINS_MM, labels=False)
    figure = Figure((4.6, 2.8))
    axes = figure.subplots()
    for method, changes in rows.groupby("method", sort=False)["delta_volume_pct"]:
        axes.plot(changes.abs().groupby(bins).mean(), clip_on=False, **styles[method])
    axes.set_xticks(range(len(_DISTANCE_NAMES)), _DISTANCE_NAMES)
    axes.set(xlabel="Distance to the nearest lesion (mm)", ylabel="Mean absolute change (%)")
    axes.set_ylim(bottom=0)
    axes.grid(axis="y")
    _legend(figure, _keys(rows["method"].unique(), styles))
    return figure


def _title(structure: str) -> str:
    return drawing.shortened(wording.structure_title(structure))


def _keys(methods: Any, styles: Styles) -> list[Line2D]:
    return [Line2D([], [], label=method, **styles[method]) for method in methods]


def _legend(figure: Figure, keys: list[Any]) -> None:
    """Above the chart, in as many columns as the names leave room for."""
    widths_in = sorted((0.38 + 0.058 * len(key.get_label()) for key in keys), reverse=True)
    columns = max(int((np.cumsum(widths_in) < figure.get_figwidth()).sum()), 1)
    figure.legend(
        handles=keys, loc="outside upper left", ncols=columns, handlelength=1.4, columnspacing=1.2
    )
