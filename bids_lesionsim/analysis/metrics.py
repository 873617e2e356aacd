"""What one segmentation says about each structure. docs/statistics.md defines the columns."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from bids_lesionsim.analysis.regions import Region, gap_mm, region_of, regions_of
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure
from bids_lesionsim.imaging.resample import sample
from bids_lesionsim.imaging.volume import Image, Labels, Mask

ALGORITHM = 1

COLUMNS = (
    "dice",
    "delta_dice",
    "false_positive_dice",
    "false_negative_dice",
    "volume_mm3",
    "delta_volume_mm3",
    "delta_volume_pct",
    "agreement_dice",
    "surface_distance_mm",
    "lesion_overlap_mm3",
    "overlaid",
    "lesion_distance_mm",
    "true_delta_volume_pct",
)

Row = dict[str, float | str | None]
# By structure name. One that has no voxel is left out.
Regions = Mapping[str, Region]


def empty_rows(structures: Sequence[Structure] = PAPER_STRUCTURES) -> list[Row]:
    return [{"structure": structure.name, **dict.fromkeys(COLUMNS)} for structure in structures]


def score(
    labels: Labels, baseline: Labels | None, truth: Labels | None, lesions: Mask | None
) -> list[Row]:
    """`score_regions` for the paper's structures in volumes on one grid."""
    before, manual = (regions_of(other) if other else None for other in (baseline, truth))
    return score_regions(
        regions_of(labels), before, manual, lesions=region_of(lesions) if lesions else None
    )


def score_regions(
    found: Regions,
    baseline: Regions | None = None,
    truth: Regions | None = None,
    *,
    baseline_truth: Regions | None = None,
    lesions: Region | None = None,
    true_change_pct: Image | None = None,
    structures: Sequence[Structure] = PAPER_STRUCTURES,
) -> list[Row]:
    """A row for each structure, with None for whatever these inputs cannot give.

    `baseline` is the segmentation that changes are measured from, and `truth` the manual labels.
    A structure that neither segmentation has is one that the segmenter does not offer.
    """
    grids = {r.grid for some in (found, baseline, truth) if some for r in some.values()}
    if any(
        not first.matches(second)
        for first, second in pairwise(grids | ({lesions.grid} if lesions else set()))
    ):
        raise ValueError("volumes on different grids cannot be compared")
    rows, baseline_truth = empty_rows(structures), baseline_truth or truth
    for row, structure in zip(rows, structures, strict=True):
        after, before, manual, manual_before = (
            (regions or {}).get(structure.name)
            for regions in (found, baseline, truth, baseline_truth)
        )
        if not (known := after or before):
            continue
        after = after or known.emptied()
        row["volume_mm3"] = after.volume_mm3
        if manual:
            row.update(_accuracy(after, manual))
            if baseline is not None and manual_before:
                row["delta_dice"] = dice(after, manual) - (
                    dice(before, manual_before) if before else 0
                )
        if before:
            row.update(_change(after, before))
        if (outline := manual_before or before) and lesions:
            row.update(_proximity(outline, lesions))
        if outline and true_change_pct:
            row["true_delta_volume_pct"] = float(sample(true_change_pct, outline.points_mm).mean())
    return rows


def dice(first: Region, second: Region) -> float:
    """From 0 to 100."""
    return 200 * first.shared_with(second) / (first.size + second.size)


def _accuracy(found: Region, manual: Region) -> Row:
    """Each is a number of voxels, as a percentage of the two regions' mean size."""
    shared, scale = found.shared_with(manual), 200 / (found.size + manual.size)
    return {
        "dice": dice(found, manual),
        "false_positive_dice": scale * (found.size - shared),
        "false_negative_dice": scale * (manual.size - shared),
    }


def _change(found: Region, before: Region) -> Row:
    change_mm3 = found.volume_mm3 - before.volume_mm3
    return {
        "delta_volume_mm3": change_mm3,
        "delta_volume_pct": 100 * change_mm3 / before.volume_mm3,
        "agreement_dice": dice(found, before),
        "surface_distance_mm": _surface_distance_mm(found, before) if found.size else None,
    }


def _surface_distance_mm(first: Region, second: Region) -> float:
    """The mean, over the voxels of both surfaces, of the distance to the other surface."""
    distances_mm = first.surface_distances_mm(second), second.surface_distances_mm(first)
    return float(np.concatenate(distances_mm).mean())


def _proximity(outline: Region, lesions: Region) -> Row:
    overlap_mm3 = outline.shared_with(lesions) * outline.grid.voxel_mm3
    return {
        "lesion_overlap_mm3": overlap_mm3,
        "overlaid": int(overlap_mm3 > 0),
        "lesion_distance_mm": 0.0 if overlap_mm3 else gap_mm(outline, lesions),
    }
