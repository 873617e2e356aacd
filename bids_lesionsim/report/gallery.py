"""The report's pictures of cases. Each reads a bounded number of images, whatever the study."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_lesionsim.analysis.results import Results
from bids_lesionsim.imaging.io import read_image, read_mask
from bids_lesionsim.imaging.volume import Labels, Mask
from bids_lesionsim.report import wording
from bids_lesionsim.report.outlines import Outlines
from bids_lesionsim.report.scenes import Scene
from bids_lesionsim.report.slices import (
    AXIAL,
    LESION_COLOUR,
    Picture,
    Slicer,
    layered,
)
from bids_lesionsim.simulation.dictionary import LESIONS_FILE, SCAN_FILE

BEFORE_COLOUR, AFTER_COLOUR = "#2fb4ff", "#ffd21f"
_N_GRAFTS = 3
_N_WORST = 6


@dataclass(frozen=True)
class Plate:
    """Captioned pictures of one case."""

    host: str
    case: str
    caption: str
    pictures: list[tuple[str, Picture]]


class Gallery:
    """`cases` holds the lesion cases whose images exist, the heaviest load first."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._last: tuple[str, Scene] | None = None
        cases = results.cases[results.cases["kind"] == "lesion"]
        shown = [
            Scene.can_show(*results.locations[row.host], row.case) for row in cases.itertuples()
        ]
        self.cases = cases.loc[shown].sort_values("load_ml", ascending=False, kind="stable")

    def grafts(self) -> list[Plate]:
        """The paper's Figure 1, for donors from the heaviest load to the lightest."""
        donors = self.cases.drop_duplicates("donor")
        return [self._graft(row) for row in spread(donors, _N_GRAFTS).itertuples()]

    def segmentations(self) -> Plate | None:
        """The paper's Figure 6, for the heaviest load: pairs of a healthy and a lesioned slice."""
        if self.cases.empty or self._results.metrics.empty:
            return None
        row = next(self.cases.itertuples())
        scene = self._scene(row.host)
        image, lesions, manual = scene.image(row.case), scene.lesions(row.case), scene.manual()
        pairs: dict[str, tuple[Labels | None, Labels | None]]
        pairs = {"reference": (manual, manual)} if manual else {}
        for method in self._results.metrics["method"].unique():
            pairs[method] = scene.baseline(method), scene.labels(row.case, method)
        outlines = Outlines(self._results.structures)
        foci = (outlines.focus(before) for before, _ in pairs.values() if before)
        deep = next((mask for mask in foci if mask.any()), None)
        if deep is None:
            return None
        cut = scene.slicer.close_up(AXIAL, deep, deep & lesions.data)
        healthy, lesioned = cut.grey(scene.healthy), cut.grey(image)
        pictures = [
            ("healthy", healthy),
            ("with lesions", layered(lesioned, cut.outline(lesions, LESION_COLOUR))),
        ]
        for name, pair in pairs.items():
            for scan, labels in zip((healthy, lesioned), pair, strict=True):
                pictures.append(
                    (name, layered(scan, outlines.draw(cut, labels)))
                    if labels
                    else (f"{name}: no result", scan)
                )
        return Plate(row.host, row.case, _load(row), pictures)

    def fills(self) -> Plate | None:
        """The heaviest load beside each remedy's fill of it and the true image."""
        fills = self.cases.merge(self._results.fills)
        if fills.empty:
            return None
        row = next(fills.itertuples())
        scene = self._scene(row.host)
        cut = scene.slicer.through(AXIAL, scene.lesions(row.case).data)
        images = {"with lesions": scene.image(row.case)}
        images |= {
            remedy: filled
            for remedy in fills["remedy"].unique()
            if (filled := scene.filled(row.case, remedy))
        }
        images["true image"] = scene.healthy
        pictures = [(name, cut.grey(image)) for name, image in images.items()]
        return Plate(row.host, row.case, _load(row), pictures)

    def worst(self) -> list[Plate]:
        """The largest volume changes: every method's worst case before any method's second."""
        changes = self._results.metrics.merge(self.cases[["host", "case", "load_ml"]])
        changes = changes.assign(size=changes["delta_volume_pct"].abs()).query("size > 0")
        changes = changes.sort_values("size", ascending=False, kind="stable")
        changes = changes.drop_duplicates(["method", "structure"])
        turns = changes.groupby("method").cumcount().sort_values(kind="stable")
        chosen = changes[changes.index.isin(turns.index[:_N_WORST])]
        return [plate for row in chosen.itertuples() for plate in self._change(row)]

    def _scene(self, host: str) -> Scene:
        if not self._last or self._last[0] != host:
            self._last = host, Scene(*self._results.locations[host])
        return self._last[1]

    def _graft(self, row: Any) -> Plate:
        scene = self._scene(row.host)
        lesions = scene.lesions(row.case)
        cut = scene.slicer.through(AXIAL, lesions.data)
        grafted = cut.grey(scene.image(row.case))
        pictures = [
            *self._donor(row),
            ("host", cut.grey(scene.healthy)),
            ("grafted", grafted),
            ("placed lesions", layered(grafted, cut.outline(lesions, LESION_COLOUR))),
        ]
        return Plate(row.host, row.case, _load(row), pictures)

    def _donor(self, row: Any) -> Iterator[tuple[str, Picture]]:
        folder = self._results.locations[row.host][0].donor_folder(row.donor)
        scan, mask = folder / SCAN_FILE, folder / LESIONS_FILE
        if scan.exists() and mask.exists():
            image, lesions = read_image(scan), read_mask(mask)
            brain = lesions.with_data(image.data != 0)
            cut = Slicer(image, brain).through(AXIAL, lesions.data)
            yield "donor", cut.grey(image)
            yield "donor's lesions", layered(cut.grey(image), cut.outline(lesions, LESION_COLOUR))

    def _change(self, row: Any) -> Iterator[Plate]:
        scene = self._scene(row.host)
        before, after = scene.baseline(row.method), scene.labels(row.case, row.method)
        if not before or not after:
            return
        values = next(
            each.values for each in self._results.structures if each.name == row.structure
        )
        was, now = np.isin(before.data, values), np.isin(after.data, values)
        cut = scene.slicer.close_up(AXIAL, was | now, was ^ now)
        old, new = (
            cut.outline(Mask(was, before.grid), BEFORE_COLOUR),
            cut.outline(Mask(now, after.grid), AFTER_COLOUR),
        )
        lesions = cut.outline(scene.lesions(row.case), LESION_COLOUR)
        pictures = [
            ("healthy", layered(cut.grey(scene.healthy), old)),
            ("with lesions", layered(cut.grey(scene.image(row.case)), lesions, old, new)),
        ]
        change = wording.number(row.delta_volume_pct, 1, signed=True, unit="%")
        caption = f"{row.method}, {wording.structure(row.structure)}: {change}"
        yield Plate(row.host, row.case, caption, pictures)


def spread(rows: pd.DataFrame, limit: int) -> pd.DataFrame:
    """At most `limit` rows, evenly spaced from the first to the last."""
    return rows.iloc[np.linspace(0, len(rows) - 1, min(limit, len(rows))).round().astype(int)]


def _load(row: Any) -> str:
    lesions = wording.count_of(int(row.n_lesions), "lesion")
    return f"{lesions}, {wording.load(row)}, from donor {row.donor}"
