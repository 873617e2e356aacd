"""What the charts share: one style, one colour and marker for each method, box plots, SVG."""

import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bids_lesionsim.anatomy.structures import Structure
from bids_lesionsim.imaging.grid import Array

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
ORANGE, SKY, INK, GREY = "#e69f00", "#56b4e9", "#17212b", "#a5aeb8"
PAGE_WIDTH_IN = 7.2  # Two columns of a journal.
_LETTERS_ACROSS_PAGE = 90
_LONGEST_LABEL = 28

_STYLE = {
    "font.size": 8,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e6eaee",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.8,
    "figure.constrained_layout.use": True,
    "text.parse_math": False,  # Names are the user's, and may hold dollar signs.
    "svg.fonttype": "none",  # Text stays text, which a journal can edit.
    "svg.hashsalt": "lesionsim",  # Equal figures give equal bytes.
}


@contextmanager
def style() -> Iterator[None]:
    """Charts are made and saved within this, on one thread: matplotlib's style is global."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The reader's fonts draw the text, so a name in any script comes out right.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def svg(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()


def method_styles(methods: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Colour is never all that tells two methods apart."""
    colours = cycle([BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK])
    return {
        method: {"color": colour, "marker": marker}
        for method, colour, marker in zip(methods, colours, cycle("osD^vPX<>"), strict=False)
    }


def dodge(count: int, width: float = 0.75) -> Array:
    """Offsets that set `count` marks side by side within `width`."""
    return (np.arange(count) - (count - 1) / 2) * width / count


def positions(names: Iterable[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def shortened(label: str) -> str:
    """A user's name may be too long to leave room for the chart."""
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"


def labels_height_in(structures: Sequence[Structure]) -> float:
    """The room that `name_structures` needs for names that must stand upright, or 0."""
    longest = max(len(shortened(each.abbreviation)) for each in structures)
    return 0.06 * longest if longest * len(structures) > _LETTERS_ACROSS_PAGE else 0


def name_structures(axes: Axes, structures: Sequence[Structure]) -> None:
    labels = [shortened(each.abbreviation) for each in structures]
    axes.set_xticks(range(len(labels)), labels, rotation=90 if labels_height_in(structures) else 0)
    axes.set_xlim(-0.5, len(labels) - 0.5)
    axes.tick_params(axis="x", length=0)


def box_plots(
    groups: Mapping[str, tuple[str, pd.DataFrame]],
    column: str,
    label: str,
    structures: Sequence[Structure],
) -> Figure | None:
    """A panel for each method, and in it a box for each structure and group.

    `groups` maps a name in the legend to a colour and rows of metrics.
    """
    places = positions(each.name for each in structures)
    known = {
        name: (colour, rows[rows["structure"].isin(places) & rows[column].notna()])
        for name, (colour, rows) in groups.items()
    }
    known = {name: (colour, rows) for name, (colour, rows) in known.items() if len(rows)}
    methods = list(dict.fromkeys(m for _, rows in known.values() for m in rows["method"].unique()))
    if not methods:
        return None
    figure = Figure((PAGE_WIDTH_IN, 0.6 + (1.4 + labels_height_in(structures)) * len(methods)))
    panels = figure.subplots(len(methods), squeeze=False, sharey=True)[:, 0]
    for axes, method in zip(panels, methods, strict=True):
        for offset, (colour, rows) in zip(dodge(len(known)), known.values(), strict=True):
            own = rows[rows["method"] == method]
            _boxes(axes, own["structure"].map(places) + offset, own[column], colour)
        name_structures(axes, structures)
        axes.set_title(method)
        axes.grid(axis="y")
        if axes.get_ylim()[0] < 0:
            axes.axhline(0, color=INK, linewidth=0.5, zorder=1)
    figure.supylabel(label, fontsize="medium")
    keys = [Patch(color=colour, label=name) for name, (colour, _) in known.items()]
    figure.legend(handles=keys, loc="outside upper left", ncols=len(keys))
    return figure


def _boxes(axes: Axes, x: pd.Series, y: pd.Series, colour: str) -> None:
    """Tukey's boxes, as a few collections: `Axes.boxplot` takes ten times as long."""
    low, median, high = (y.groupby(x).quantile(share) for share in (0.25, 0.5, 0.75))
    reach = 1.5 * (high - low)
    usual = y.between(x.map(low - reach), x.map(high + reach))
    whiskers = y[usual].groupby(x)
    axes.vlines(median.index, whiskers.min(), whiskers.max(), colour, linewidth=0.7)
    axes.vlines(median.index, low, high, colour, linewidth=6)
    axes.plot(median.index, median, "o", markersize=3.4, color=colour, markerfacecolor="white")
    axes.plot(x[~usual], y[~usual], ".", markersize=2, color=colour)
