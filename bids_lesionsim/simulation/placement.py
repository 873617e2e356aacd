"""Carries each of a donor's lesions to its place in a host, or says why it has none."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

import pandas as pd

from bids_lesionsim.imaging.grid import Box
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration.protocol import Alignment
from bids_lesionsim.simulation import measures
from bids_lesionsim.simulation.blending import Outline, Patch
from bids_lesionsim.simulation.dictionary import LesionDictionary
from bids_lesionsim.simulation.histogram_matching import HistogramMatch
from bids_lesionsim.simulation.local_matching import LocalMatch
from bids_lesionsim.simulation.preparation import PreparedScan
from bids_lesionsim.simulation.shapes import carry_shapes


class Dropped(StrEnum):
    """Why a donor's lesion is not in a case."""

    INVISIBLE = "not visible on T1w"
    TOO_SMALL = "too small"
    OUTSIDE_BRAIN = "outside the brain"
    ON_CSF = "on CSF"
    NOT_IN_DOSE = "not in this dose"


@dataclass(frozen=True, eq=False)
class Placement:
    """Each row of `lesions`, a dictionary's table, either has a patch or is in `dropped`.

    `outlines` are the drawn lesions in the host, the dropped ones too.
    """

    host: PreparedScan
    donor: str
    lesions: pd.DataFrame
    patches: tuple[Patch, ...]
    dropped: Mapping[int, Dropped]
    outlines: tuple[Outline, ...]


def carry_lesions(
    host: PreparedScan, dictionary: LesionDictionary, alignment: Alignment, settings: Settings
) -> Placement:
    match = matched(dictionary.scan, host, settings, dictionary)
    # What no transform brings into the host's voxels has fallen between them.
    dropped = {
        number: Dropped.TOO_SMALL if volume_mm3 else Dropped.INVISIBLE
        for number, volume_mm3 in dictionary.table.set_index("lesion")["volume_mm3"].items()
    }
    patches, outlines = [], []
    for shape in carry_shapes(host, dictionary, alignment, settings):
        number, box, carried = shape.lesion, shape.box, shape.visible
        drawn = carried.with_data((shape.drawn.data | carried.data) & host.brain.data[box])
        outlines.append(Outline(number, box, drawn))
        if dropped[number] is Dropped.INVISIBLE:
            continue
        if reason := _reason_to_drop(carried, box, host, settings):
            dropped[number] = reason
            continue
        del dropped[number]
        visible = carried.with_data(carried.data & host.parenchyma.data[box])
        patches.append(match.patch(replace(shape, visible=visible, drawn=drawn)))
    return Placement(
        host, dictionary.donor, dictionary.table, tuple(patches), dropped, tuple(outlines)
    )


def matched(
    scan: PreparedScan,
    host: PreparedScan,
    settings: Settings,
    lesions: LesionDictionary | None = None,
) -> HistogramMatch | LocalMatch:
    """Another scan, ready to give patches to the host. A sham has no `lesions`."""
    if settings.matching == "histogram":
        return HistogramMatch.of(scan, host, settings)
    return LocalMatch.of(scan, host, settings, lesions)


def _reason_to_drop(
    carried: Mask, box: Box, host: PreparedScan, settings: Settings
) -> Dropped | None:
    for reason, allowed in (
        (Dropped.TOO_SMALL, carried.data),
        (Dropped.OUTSIDE_BRAIN, host.brain.data[box]),
        (Dropped.ON_CSF, host.parenchyma.data[box]),
    ):
        kept = carried.with_data(carried.data & allowed)
        if measures.volume_mm3(kept) <= settings.min_lesion_mm3:
            return reason
    return None
