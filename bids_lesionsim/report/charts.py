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
_TICKS_ML = (0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300)
_BAND_COLOUR = "#ccd3da"
_DISTANCE_BINS_MM = (-1, 0, 2, 5, 10, 20, np.inf)
_DISTANCE_NAMES = ("overlaid", "to 2", "2–5", "5–10", "10–20", "over 20")


def bias(effects: pd.DataFrame, structures: Sequence[Structure], styles: Styles) -> Figure | None:
    """Each structure's mean change and its interval, over the band that noise alone covers."""
    floor = effects[effects["measure"] == "noise_abs_change_pct"]
    band = floor.assign(low=-floor["estimate"], high=floor["estimate"])
    rows = effects[effects["measure"] == "volume_bias_pct"]
    rows = rows.assign(solid=rows["p_adjusted"] < ALPHA)
    labels = "Mean volume change with lesions (%)", "noise floor"
    return _by_structure(rows, band, *labels, structures, styles)


def abs_change(
    effects: pd.DataFrame, rescans: pd.DataFrame, structures: Sequence[Structure], styles: Styles
) -> Figure | None:
    """Each structure's mean absolute change, over the difference between two real scans."""
    band = rescans.assign(low=0, high=rescans["abs_difference_pct"])
    rows = effects[effects["measure"] == "abs_change_pct"].assign(solid=True)
    labels = "Mean absolute volume change with whole loads (%)", "scan to rescan"
    return _by_structure(rows, band, *labels, structures, styles)


def _by_structure(
    rows: pd.DataFrame,
    band: pd.DataFrame,
    axis_label: str,
    band_label: str,
    structures: Sequence[Structure],
    styles: Styles,
) -> Figure | None:
    places = drawing.positions(each.name for each in structures)
    rows = rows[rows["structure"].isin(places) & rows["estimate"].notna()]
    band = band[band["structure"].isin(places) & band["high"].notna()]
    methods = rows["method"].unique()
    if not len(methods):
        return None
    figure = Figure((4.4, 0.8 + len(places) * max(0.17, 0.05 * len(methods))))
    axes = figure.subplots()
    for method, offset in zip(methods, drawing.dodge(len(methods), 0.8), strict=True):
        own, grey = rows[rows["method"] == method], band[band["method"] == method]
        y, width = grey["structure"].map(places) + offset, grey["high"] - grey["low"]
        axes.barh(y, width, 0.8 / len(methods), grey["low"], color=_BAND_COLOUR, linewidth=0)
        y, look, solid = own["structure"].map(places) + offset, styles[method], own["solid"]
        axes.hlines(y, own["low"], own["high"], look["color"], linewidth=0.9)
        axes.plot(own["estimate"][solid], y[solid], linestyle="", **look)
        axes.plot(own["estimate"][~solid], y[~solid], linestyle="", mfc="white", mew=0.8, **look)
    axes.set_yticks(range(len(places)), [_title(name) for name in places])
    between = np.arange(1, len(places)) - 0.5
    axes.hlines(between, 0, 1, "#e6eaee", lw=0.6, transform=axes.get_yaxis_transform())
    axes.axvline(0, color=INK, linewidth=0.5, zorder=1)
    axes.set(ylim=(len(places) - 0.5, -0.5), xlabel=axis_label)
    axes.use_sticky_edges = False
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    key = [Patch(color=_BAND_COLOUR, label=band_label)] if len(band) else []
    _legend(figure, [*_keys(methods, styles), *key])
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
    doses: pd.DataFrame,
    whole: pd.DataFrame,
    column: str,
    structures: Sequence[Structure],
    styles: Styles,
) -> Figure | None:
    """Mean change against the lesion volume in `column`: at each dose, and each whole load."""
    doses = doses[doses["measure"] == "volume_bias_pct"].dropna(subset="estimate")
    whole = whole.dropna(subset="mean_pct")
    pairs = [each for each in study_sums(structures) if len(each.members) == 2]
    both = {member: each.name for each in pairs for member in each.members}
    names = dict.fromkeys(both.get(each.name, each.name) for each in structures)
    shown = [name for name in names if (whole["structure"] == name).any()]
    if not shown:
        return None
    n_rows, loads_ml = -(-len(shown) // 4), [*doses[column], *whole[column]]
    ticks = [ml for ml in _TICKS_ML if min(loads_ml) / 3 < ml < 3 * max(loads_ml)]
    figure = Figure((drawing.PAGE_WIDTH_IN, 0.7 + 1.6 * n_rows))
    for number, name in enumerate(shown, 1):
        axes = figure.add_subplot(n_rows, 4, number, xscale="log", title=_title(name))
        for method, own in whole[whole["structure"] == name].groupby("method", sort=False):
            look = styles[method]
            axes.plot(own[column], own["mean_pct"], linestyle="", mfc="white", mew=0.8, **look)
            own = doses[(doses["structure"] == name) & (doses["method"] == method)]
            axes.plot(own[column], own["estimate"], **look)
            axes.vlines(own[column], own["low"], own["high"], look["color"], lw=0.6, alpha=0.6)
        axes.axhline(0, color=INK, linewidth=0.5, zorder=1)
        axes.set_xticks(ticks, [f"{ml:g}" for ml in ticks])
        axes.minorticks_off()
    figure.supxlabel(f"Lesion volume {wording.LOADS[column]} (ml)", fontsize="medium")
    figure.supylabel(_CHANGE, fontsize="medium")
    kinds = [
        Line2D([], [], color=INK, marker="o", linestyle="", mfc=face, label=label)
        for label, face, rows in (("a dose", INK, doses), ("a donor's whole load", "white", whole))
        if len(rows)
    ]
    _legend(figure, [*_keys(whole["method"].unique(), styles), *kinds])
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
