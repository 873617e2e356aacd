"""The paper's Figures 2 to 5 and its volume box plots, for any methods and databases."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bids_lesionsim.analysis.rows import whole_donor
from bids_lesionsim.anatomy.structures import Structure
from bids_lesionsim.report import drawing, wording


def overlaid_boxes(
    rows: pd.DataFrame, column: str, label: str, structures: Sequence[Structure]
) -> Figure | None:
    """Figure 3, in blue and vermilion where the paper has green and red."""
    rows = whole_donor(rows)
    groups = {
        "lesions elsewhere": (drawing.BLUE, rows[rows["overlaid"] == 0]),
        "a lesion on the structure": (drawing.VERMILION, rows[rows["overlaid"] == 1]),
    }
    return drawing.box_plots(groups, column, label, structures)


def score_grid(scores: pd.DataFrame, label: str, structures: Sequence[Structure]) -> Figure | None:
    """Figures 2, 4 and 5: a panel for each database, a square for each method and structure."""
    if scores["score"].isna().all():
        return None
    methods, databases = scores["method"].unique(), scores["database"].unique()
    figure = Figure((drawing.PAGE_WIDTH_IN, 0.65 + len(databases) * (0.45 + 0.26 * len(methods))))
    panels = figure.subplots(len(databases), squeeze=False)[:, 0]
    for axes, database in zip(panels, databases, strict=True):
        own = scores[scores["database"] == database]
        grid = own.pivot(index="method", columns="structure", values="score")
        values = grid.reindex(index=methods, columns=[s.name for s in structures]).to_numpy(float)
        edges = [np.arange(size + 1) - 0.5 for size in values.shape[::-1]]
        mesh = axes.pcolormesh(*edges, values, cmap="RdBu_r", vmin=-1, vmax=1, edgecolor="white")
        for (y, x), score in np.ndenumerate(values):
            colour = "white" if abs(score) > 0.6 else drawing.INK
            text = wording.number(score, 1)
            axes.text(x, y, text, color=colour, size=7, ha="center", va="center", in_layout=False)
        drawing.name_structures(axes, structures)
        axes.set_yticks(range(len(methods)), methods)
        axes.set_title(database if len(databases) > 1 else "")
        axes.set(frame_on=False, ylim=(len(methods) - 0.5, -0.5))
        axes.tick_params(length=0, labelsize=7.5)
    figure.colorbar(
        mesh,
        ax=panels,
        label=label,
        location="bottom",
        ticks=[-1, 0, 1],
        shrink=0.3,
        aspect=22,
        pad=0.15 / figure.get_figheight(),
    )
    return figure
