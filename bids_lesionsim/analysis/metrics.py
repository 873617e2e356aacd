"""What one segmentation says about each structure. docs/statistics.md defines the columns."""

from collections.abc import Collection

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, PAPER_VALUES
from bids_lesionsim.imaging.grid import Array, Box, Grid, box_between
from bids_lesionsim.imaging.volume import Labels, Mask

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
)

Row = dict[str, float | str | None]


def score(
    segmentation: Labels | None,
    healthy: Labels | None,
    truth: Labels | None,
    lesions: Mask | None,
    cut: Collection[str] = (),
) -> list[Row]:
    """A row for each structure, with None for whatever these inputs cannot give.

    `healthy` is the segmentation of the untouched host and `truth` its manual labels.
    The structures named in `cut` are not wholly in the scan, and get no figures.
    """
    rows: list[Row] = [
        {"structure": each.name, **dict.fromkeys(COLUMNS)} for each in PAPER_STRUCTURES
    ]
    if segmentation is None:
        return rows
    grid = segmentation.grid
    if any(other and not other.grid.matches(grid) for other in (healthy, truth, lesions)):
        raise ValueError("volumes on different grids cannot be compared")

    volumes = segmentation, healthy, truth
    boxes = _boxes([labels for labels in volumes if labels])
    lesion_surface = _lesion_surface(lesions) if lesions else None
    for row, value in zip(rows, PAPER_VALUES, strict=True):
        box = boxes.get(value)
        if row["structure"] in cut:
            continue
        if box is None:
            row["volume_mm3"] = 0.0
            continue
        part = grid.crop(box)
        found, before, manual = (_structure(labels, value, box, part) for labels in volumes)
        found = found or Mask(np.zeros(part.shape, bool), part)
        row["volume_mm3"] = found.volume_mm3
        if manual:
            row.update(_accuracy(found, manual))
            if healthy:
                row["delta_dice"] = dice(found, manual) - (dice(before, manual) if before else 0)
        if before:
            row.update(_change(found, before))
        if lesions and lesion_surface and (outline := manual or before):
            row.update(_proximity(outline, lesions.data[box], lesion_surface))
    return rows


def dice(first: Mask, second: Mask) -> float:
    """From 0 to 100."""
    return _dice_share(first.data & second.data, first, second)


def _boxes(volumes: list[Labels]) -> dict[int, Box]:
    """For each structure that any volume has, a box that holds it in all of them."""
    corners: dict[int, list[Array]] = {}
    for labels in volumes:
        labelled = labels.data != 0
        if not labelled.any():
            continue
        outer = labels.grid.box_around(labelled)
        origin = np.array([part.start for part in outer])
        boxes = ndimage.find_objects(labels.data[outer], max(PAPER_VALUES))
        for value in PAPER_VALUES:
            if box := boxes[value - 1]:
                ends = [[part.start for part in box], [part.stop for part in box]]
                corners.setdefault(value, []).extend(origin + ends)
    return {
        value: box_between(np.min(points, axis=0), np.max(points, axis=0))
        for value, points in corners.items()
    }


def _structure(labels: Labels | None, value: int, box: Box, part: Grid) -> Mask | None:
    """None where the labels lack the structure, as manual labels of the thalamus alone do."""
    if labels is None:
        return None
    inside = labels.data[box] == value
    return Mask(inside, part) if inside.any() else None


def _dice_share(voxels: Array, first: Mask, second: Mask) -> float:
    """Voxels as a percentage of two masks' mean size."""
    sizes = np.count_nonzero(first.data) + np.count_nonzero(second.data)
    return float(200 * np.count_nonzero(voxels) / sizes)


def _accuracy(found: Mask, manual: Mask) -> Row:
    return {
        "dice": dice(found, manual),
        "false_positive_dice": _dice_share(found.data & ~manual.data, found, manual),
        "false_negative_dice": _dice_share(manual.data & ~found.data, found, manual),
    }


def _change(found: Mask, before: Mask) -> Row:
    change_mm3 = found.volume_mm3 - before.volume_mm3
    return {
        "delta_volume_mm3": change_mm3,
        "delta_volume_pct": 100 * change_mm3 / before.volume_mm3,
        "agreement_dice": dice(found, before),
        "surface_distance_mm": _surface_distance_mm(found, before) if found.data.any() else None,
    }


def _surface(mask: Mask) -> Array:
    """The voxels that have a face on the outside."""
    padded, inner = np.pad(mask.data, 1), slice(1, -1)
    buried = mask.data.copy()
    for side in slice(None, -2), slice(2, None):
        buried &= padded[side, inner, inner] & padded[inner, side, inner]
        buried &= padded[inner, inner, side]
    return mask.data & ~buried


def _points_mm(voxels: Array, grid: Grid) -> Array:
    return grid.to_world(np.column_stack(np.unravel_index(np.flatnonzero(voxels), grid.shape)))


def _tree(voxels: Array, grid: Grid) -> KDTree:
    # Each tree answers few questions, so it is built the quick way.
    return KDTree(_points_mm(voxels, grid), balanced_tree=False, compact_nodes=False)


def _surface_distance_mm(first: Mask, second: Mask) -> float:
    """The mean, over the voxels of both surfaces, of the distance to the other surface."""
    surfaces = _surface(first), _surface(second)
    total_mm = 0.0
    for source, target in surfaces, surfaces[::-1]:
        if (moved := source & ~target).any():
            total_mm += _tree(target, first.grid).query(_points_mm(moved, first.grid))[0].sum()
    return float(total_mm / sum(map(np.count_nonzero, surfaces)))


def _lesion_surface(lesions: Mask) -> KDTree | None:
    if not lesions.data.any():
        return None
    cropped = lesions.crop(lesions.grid.box_around(lesions.data))
    return _tree(_surface(cropped), cropped.grid)


def _proximity(outline: Mask, lesions: Array, lesion_surface: KDTree) -> Row:
    overlap_mm3 = outline.with_data(outline.data & lesions).volume_mm3
    distance_mm = 0.0
    if not overlap_mm3:
        points = _points_mm(_surface(outline), outline.grid)
        # A few points give a bound, which spares the rest most of their search.
        bound_mm = lesion_surface.query(points[::50])[0].min()
        nearer_mm = lesion_surface.query(points, distance_upper_bound=bound_mm)[0]
        distance_mm = float(min(bound_mm, nearer_mm.min()))
    return {
        "lesion_overlap_mm3": overlap_mm3,
        "overlaid": int(overlap_mm3 > 0),
        "lesion_distance_mm": distance_mm,
    }
