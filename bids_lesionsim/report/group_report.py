"""The group report: one offline page, and its figures as files."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from matplotlib.figure import Figure

from bids_lesionsim import store
from bids_lesionsim.analysis.crossed import MIN_PEOPLE_ALONE
from bids_lesionsim.analysis.effects import MIN_DONORS_OVER_LOADS
from bids_lesionsim.analysis.results import Results
from bids_lesionsim.analysis.rows import paper_structures, scored_rows, study_sums
from bids_lesionsim.analysis.summary import Analysis
from bids_lesionsim.anatomy.structures import Structure
from bids_lesionsim.report import (
    charts,
    doubts,
    drawing,
    gallery,
    methods_paragraph,
    paper_charts,
    paper_tables,
    tables,
)
from bids_lesionsim.report.answer import answer
from bids_lesionsim.report.frequency import map_frequency
from bids_lesionsim.report.headline import Headline
from bids_lesionsim.report.pages import data_uri, write_page
from bids_lesionsim.report.results_text import results_paragraph
from bids_lesionsim.report.slices import Picture, captioned, tiled
from bids_lesionsim.report.wording import LOADS
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.simulation.atrophy import LOSS
from bids_lesionsim.version import __version__

_PRINT_DPI = 300


@dataclass(frozen=True)
class _Chart:
    file: str
    uri: str


def write_report(results: Results, analysis: Analysis, folder: Path) -> Path:
    """Write `report.html` and `figures/` into `folder`, and return the page's path."""
    shown = gallery.Gallery(results)
    grafts, segmentations, fills = shown.grafts(), shown.segmentations(), shown.fills()
    frequency = map_frequency(results, shown.cases) if grafts else None
    sheets = {
        "paper_figure1_grafts": [plate.pictures for plate in grafts],
        "paper_figure6_segmentations": (
            [segmentations.pictures[0::2], segmentations.pictures[1::2]] if segmentations else []
        ),
    }
    for name, sheet in sheets.items():
        _save(folder / "figures" / f"{name}.png", _png(sheet) if sheet else None)
    rows = scored_rows(results)
    with drawing.style():
        drawn = {
            name: _save_chart(folder, name, each)
            for name, each in _charts(analysis, rows, results.structures)
        }
    found = Headline(analysis)
    compared = found.design["methods"] and found.design["n_lesion_cases"]
    sums = {each.name: each.members for each in study_sums(results.structures)}
    return write_page(
        folder / "report.html",
        "report.html",
        results=results,
        qc_pages=_qc_links(results, folder),
        data=analysis.tables,
        design=analysis.summary["design"],
        inference=analysis.summary["inference"],
        methods=[parse_method(name) for name in analysis.summary["design"]["methods"]],
        headline=found,
        members=sums.get(found.structure, ()),
        answer=answer(found) if compared else [],
        results_paragraph=results_paragraph(found) if compared else "",
        loads_are=LOADS[found.design["load_column"]],
        min_donors=MIN_DONORS_OVER_LOADS,
        min_people=MIN_PEOPLE_ALONE,
        segmenters=methods_paragraph.segmenters(results.provenance),
        structures_measured=methods_paragraph.measured(results.structures),
        methods_paragraph=methods_paragraph,
        atrophy_pct=100 * LOSS,
        own_release=__version__,
        charts=drawn,
        doubts=doubts.condensed(results.findings, results.cases),
        n_paper_structures=len(paper_structures(results.structures)),
        tables=tables,
        paper=paper_tables,
        grafts=grafts,
        segmentations=segmentations,
        fills=fills,
        worst=shown.worst(),
        frequency=frequency,
        before_colour=gallery.BEFORE_COLOUR,
        after_colour=gallery.AFTER_COLOUR,
    )


def _qc_links(results: Results, folder: Path) -> dict[str, str]:
    """For each host that has a QC page, the start of a link to any of its cases there."""
    return {
        host: f"{quote(os.path.relpath(out.qc_page(name), folder))}#{name}"
        for host, (out, name) in results.locations.items()
        if out.qc_page(name).exists()
    }


def _charts(
    analysis: Analysis, rows: pd.DataFrame, structures: Sequence[Structure]
) -> Iterator[tuple[str, Figure | None]]:
    data, papers = analysis.tables, paper_structures(structures)
    design = analysis.summary["design"]
    styles = drawing.method_styles(design["methods"])
    yield "abs_change", charts.abs_change(data["effects"], data["rescans"], structures, styles)
    yield "bias", charts.bias(data["effects"], structures, styles)
    yield "volume_changes", charts.volume_changes(rows, structures)
    yield "accuracy", charts.accuracy(rows, structures)
    yield (
        "dose_curves",
        charts.dose_curves(
            data["doses"], data["whole_loads"], design["load_column"], structures, styles
        ),
    )
    yield "distance", charts.distance(rows, styles)
    for name, column, label in (
        ("paper_figure3_dice_changes", "delta_dice", "Dice, lesioned − healthy"),
        ("paper_volume_changes", "delta_volume_mm3", "Volume, lesioned − healthy (mm³)"),
    ):
        yield name, paper_charts.overlaid_boxes(rows, column, label, papers)
    for name, label in (
        ("paper_figure2_dice_scores", "Dice is steadier than the other methods' →"),
        ("paper_figure4_volume_scores", "Volume is steadier than the other methods' →"),
        ("paper_figure5_overlaid", "Volume is steadier with no lesion on the structure →"),
    ):
        yield name, paper_charts.score_grid(data[name], label, papers)


def _save_chart(folder: Path, name: str, figure: Figure | None) -> _Chart | None:
    file, content = f"figures/{name}.svg", drawing.svg(figure) if figure else None
    _save(folder / file, content)
    return _Chart(file, data_uri(content, "image/svg+xml")) if content else None


def _png(rows: list[list[tuple[str, Picture]]]) -> bytes:
    content = io.BytesIO()
    sheet = tiled([[captioned(*each) for each in row] for row in rows])
    sheet.save(content, "png", compress_level=3, dpi=(_PRINT_DPI, _PRINT_DPI))
    return content.getvalue()


def _save(path: Path, content: bytes | None) -> None:
    """A figure that this study lacks must not live on from an earlier report."""
    if content:
        store.write_bytes(path, content)
    else:
        path.unlink(missing_ok=True)
