"""A subject's QC page: each case flickers against the scan that its change is measured from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.model.cases import ATROPHY, HEALTHY, RESAMPLED, Case
from bids_lesionsim.report.doubts import condensed
from bids_lesionsim.report.outlines import Outlines
from bids_lesionsim.report.pages import write_page
from bids_lesionsim.report.scenes import Scene
from bids_lesionsim.report.slices import (
    AXIAL,
    CORONAL,
    LESION_COLOUR,
    Picture,
    Slice,
)
from bids_lesionsim.segmenters.methods import parse_method

# Neither can be a method's name.
_LESIONS = "lesion mask"
_MANUAL = "reference labels"


@dataclass(frozen=True)
class _Side:
    """What one side of the flicker shows: a scan, and what each choice of outline adds to it."""

    image: Image
    labels: Mapping[str, Labels | None]
    fills: Mapping[str, Image | None]

    def layers(self, cut: Slice, outlines: Outlines) -> list[tuple[str, Picture]]:
        return [
            ("", cut.grey(self.image)),
            *((name, cut.grey(image)) for name, image in self.fills.items() if image),
            *((name, outlines.draw(cut, labels)) for name, labels in self.labels.items() if labels),
        ]


def write_qc_page(
    out: OutputFolder,
    cases: pd.DataFrame,
    methods: Sequence[str],
    structures: Sequence[Structure] = PAPER_STRUCTURES,
    findings: pd.DataFrame | None = None,
) -> Path:
    """`cases` and `findings` are one subject's rows of those tables. Draws whatever files exist.

    A column `methods` says which of them each case was meant to get.
    """
    outlines = Outlines(structures)
    hosts = cases["host"].unique()
    manual = [_MANUAL] if any(out.manual_labels(host).exists() for host in hosts) else []
    path = out.qc_page(hosts[0])
    return write_page(
        path,
        "qc.html",
        subject=path.stem,
        outlines=[_LESIONS, *methods, *manual],
        scans={
            host: _cards(out, host, cases[cases["host"] == host], methods, outlines)
            for host in hosts
        },
        doubts=[] if findings is None else list(condensed(findings, cases).itertuples()),
    )


def _cards(
    out: OutputFolder, host: str, cases: pd.DataFrame, methods: Sequence[str], outlines: Outlines
) -> Iterator[dict[str, Any]]:
    """Lazy, so that one case's volumes are in memory at a time."""
    rows = [row for row in cases.itertuples() if Scene.can_show(out, host, row.case)]
    if not rows:
        return
    scene = Scene(out, host)
    known = {_MANUAL: scene.manual()} | {name: scene.baseline(name) for name in methods}
    healthy = _Side(scene.healthy, known, {})
    structures = next((outlines.focus(labels) for labels in known.values() if labels), None)
    deep = [] if structures is None else [structures]

    def side(row: Any) -> _Side:
        if row.case == HEALTHY.label:
            return healthy
        # With no mask to be given, a remedy is its plain segmenter.
        ran = {m: m if pd.notna(row.mask) else parse_method(m).segmenter for m in methods}
        labels = {name: scene.labels(row.case, ran[name]) for name in methods}
        fills = {name: scene.filled(row.case, parse_method(name).variant) for name in methods}
        manual = scene.manual(case) if (case := Case(row.kind)).is_deformed else known[_MANUAL]
        return _Side(scene.image(row.case), labels | {_MANUAL: manual}, fills)

    resampled = next((row for row in rows if row.case == RESAMPLED.label), None)
    for row in sorted(rows, key=lambda row: row.case != HEALTHY.label):
        lesions, changed = scene.lesions(row.case), side(row)
        baseline = side(resampled) if resampled and row.case == ATROPHY.label else healthy
        cuts = (
            scene.slicer.through(AXIAL, lesions.data, *deep),
            scene.slicer.through(CORONAL, lesions.data, *deep),
            scene.slicer.through(AXIAL, lesions.data),
        )
        yield {
            "case": row,
            "baseline": (HEALTHY if baseline is healthy else RESAMPLED).label,
            "unsegmented": [
                name for name in getattr(row, "methods", methods) if not changed.labels[name]
            ],
            "views": [
                {
                    "healthy": baseline.layers(cut, outlines),
                    "changed": [] if changed is healthy else changed.layers(cut, outlines),
                    "both": [(_LESIONS, cut.outline(lesions, LESION_COLOUR))],
                }
                for cut in cuts
            ],
        }
