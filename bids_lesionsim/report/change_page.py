"""A person's page: the aligned visits, a map of their change, and each structure's course."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.longitudinal.estimate import Changes
from bids_lesionsim.longitudinal.results import Change
from bids_lesionsim.report import wording
from bids_lesionsim.report.pages import write_page
from bids_lesionsim.report.slices import (
    AXIAL,
    CORONAL,
    LESION_COLOUR,
    SAGITTAL,
    STRUCTURE_COLOURS,
    Picture,
    Slicer,
    deep_grey,
    layered,
)

_MAP_RANGE_PCT = 5
_LOSS_RGB, _GROWTH_RGB = (0, 114, 255), (255, 94, 0)
_CHART_RANGES_PCT = (2, 5, 10, 20, 50, 100, 200, 500)


@dataclass(frozen=True)
class View:
    """One plane: each visit with its lesions' outline, the structures' outlines, and the map."""

    visits: Sequence[tuple[Picture, Picture]]
    structures: Picture
    change_map: Picture


@dataclass(frozen=True)
class Course:
    """`points` hold a time from 0 to 1, and a change and twice its error over `range_pct`."""

    title: str
    last: Change
    range_pct: int
    points: Sequence[tuple[float, float, float]]


def write_change_page(
    path: Path, rows: Sequence[Change], changes: Changes | None, visits: Sequence[str]
) -> None:
    """`visits` are those that `changes` knows, in order. Without it, only the reasons show."""
    notices = dict.fromkeys(warning for row in rows for warning in row.warnings)
    write_page(
        path,
        "change.html",
        person=rows[0].person,
        visits=visits,
        notices=list(notices),
        views=list(_views(changes, visits)) if changes else [],
        courses=list(_courses(rows, visits)) if changes else [],
        map_range_pct=_MAP_RANGE_PCT,
        colours=["rgb({}, {}, {})".format(*rgb) for rgb in (_LOSS_RGB, _GROWTH_RGB)],
        number=wording.number,
    )


def _views(changes: Changes, visits: Sequence[str]) -> Iterator[View]:
    first = changes.aligned(visits[0])
    slicer, deep = Slicer(first.image, first.brain), deep_grey(first.labels)
    cuts = [slicer.through(axis, deep) for axis in (AXIAL, CORONAL, SAGITTAL)]
    # One visit at a time, as each is a few whole volumes.
    pictures = [
        [(cut.grey(visit.image), cut.outline(visit.lesions, LESION_COLOUR)) for cut in cuts]
        for name in visits
        for visit in [first if name == visits[0] else changes.aligned(name)]
    ]
    change_pct = changes.change_map_pct(visits[0], visits[-1])
    for cut, own in zip(cuts, zip(*pictures, strict=True), strict=True):
        growth = np.zeros(first.image.grid.shape, np.float32)
        growth[cut.box] = resample(change_pct, first.image.grid.crop(cut.box)).data
        growth[cut.box] *= first.brain.data[cut.box] / _MAP_RANGE_PCT
        washes = (
            cut.wash(first.image.with_data(sign * growth), _fading(rgb))
            for sign, rgb in ((-1, _LOSS_RGB), (1, _GROWTH_RGB))
        )
        yield View(own, cut.outline(first.labels, STRUCTURE_COLOURS), layered(own[0][0], *washes))


def _fading(rgb: tuple[int, int, int]) -> np.ndarray:
    """One colour, ever more opaque."""
    return np.column_stack([np.tile(rgb, (256, 1)), np.linspace(0, 220, 256)]).astype(np.uint8)


def _courses(rows: Sequence[Change], visits: Sequence[str]) -> Iterator[Course]:
    """Each from the first visit that shows the structure."""
    spans = {row.followup: row.days for row in rows if row.baseline == visits[0]}
    days = [0.0, *(spans[name] for name in visits[1:])]
    known = [day for day in days if day is not None]
    times = np.array(known if len(known) == len(days) and known[-1] else range(len(days)), float)
    places = dict(zip(visits, times / times[-1], strict=True))
    for structure in dict.fromkeys(row.structure for row in rows):
        own = [row for row in rows if row.structure == structure]
        measured = [row for row in own if row.change_pct is not None]
        measured = [row for row in measured if row.baseline == measured[0].baseline]
        values = [(row.followup, row.change_pct or 0, 2 * (row.error_pct or 0)) for row in measured]
        reach = max((abs(change) + error for _, change, error in values), default=0)
        size = next((size for size in _CHART_RANGES_PCT if reach <= size), int(reach) + 1)
        points = [(places[name], change / size, error / size) for name, change, error in values]
        start = [(places[measured[0].baseline], 0.0, 0.0)] if measured else []
        yield Course(
            wording.structure_title(structure), (measured or own)[-1], size, start + points
        )
