"""A donor's lesions as they show on the T1w: numbered, measured and typed."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bids_lesionsim.anatomy.tissue import WM
from bids_lesionsim.anatomy.ventricles import find_ventricles
from bids_lesionsim.imaging.grid import Box, Grid
from bids_lesionsim.imaging.io import read_voxels, write_volume
from bids_lesionsim.imaging.morphology import Numbered, connected_parts, widen
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.model.scans import Donor
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation import measures
from bids_lesionsim.simulation.preparation import (
    T1W,
    PreparedScan,
    load_prepared,
    prepare_scan,
    save_prepared,
)
from bids_lesionsim.tsv import read_table, write_table
from bids_lesionsim.workflow.workspace import Workspace

CENTRE_COLUMNS = ["x_mm", "y_mm", "z_mm"]

# In a donor's folder, beside what `save_prepared` writes.
SCAN_FILE = "brain.nii.gz"
LESIONS_FILE = "lesions.nii.gz"
DRAWN_FILE = "drawn.nii.gz"
TABLE_FILE = "lesions.tsv"


@dataclass(frozen=True, eq=False)
class LesionDictionary:
    """`table` has a row for each number in `lesions`.

    After those come the drawn lesions of which the trim left nothing, with a volume of 0.
    `drawn` is the whole drawn mask, each voxel numbered as the lesion that it is carried with.
    """

    donor: str
    scan: PreparedScan
    lesions: Numbered
    drawn: Numbered
    table: pd.DataFrame


def contrast_column(suffix: str) -> str:
    return "contrast" if suffix == T1W else f"contrast_{suffix}"


def build_dictionary(donor: Donor, settings: Settings, workspace: Workspace) -> LesionDictionary:
    scan = prepare_scan(donor, settings, workspace)
    ventricles = find_ventricles(scan.registration_input, scan.tissue, workspace)
    return list_lesions(donor.label, scan, ventricles, settings)


def list_lesions(
    donor: str, scan: PreparedScan, ventricles: Mask, settings: Settings
) -> LesionDictionary:
    """Trim the drawn mask to what is darker than white matter, then split and measure it."""
    assert scan.lesions is not None
    visible = scan.lesions.data & scan.brain.data & (scan.tissue.data != WM)
    lesions = connected_parts(Mask(visible, scan.grid), settings.connectivity)
    drawn = number_drawn(scan.lesions, lesions, settings)
    ruler = _Ruler(ventricles)

    def locate(lesion: Mask) -> dict[str, float | str]:
        distance_mm = round(ruler.gap_mm(lesion), 4)
        return {
            "type": "LV" if distance_mm <= settings.ventricle_distance_mm else "WM",
            "ventricle_distance_mm": distance_mm,
            **dict(zip(CENTRE_COLUMNS, measures.centre_mm(lesion), strict=True)),
        }

    rows = []
    for number, tight in lesions.boxes():
        box = widen(tight, measures.SURROUNDINGS_MM, scan.grid)
        lesion = lesions.part(number, box)
        rows.append(locate(lesion) | _appearance(lesion, box, scan))
    n_visible = len(rows)
    for number, box in drawn.boxes():
        if number > n_visible:
            rows.append(locate(drawn.part(number, box)) | {"volume_mm3": 0.0})

    columns = ["type", "volume_mm3", "ventricle_distance_mm", *CENTRE_COLUMNS]
    table = pd.DataFrame(rows, columns=[*columns, *map(contrast_column, scan.images)])
    owners = np.where(visible, lesions.data, drawn.data)[scan.lesions.data]
    table["drawn_mm3"] = (np.bincount(owners)[1:] * scan.grid.voxel_mm3).round(3)
    # Rounded, so that the saved table holds exactly these values.
    table = table.round(4)
    table.insert(0, "lesion", range(1, len(table) + 1))
    table.insert(1, "donor", donor)
    return LesionDictionary(donor, scan, lesions, drawn, table)


def save_dictionary(dictionary: LesionDictionary, folder: Path) -> None:
    """Of the donor's images only the brain is kept: never a patient's face."""
    scan = dictionary.scan
    brains = {
        suffix: image.with_data(np.where(scan.brain.data, image.data, 0))
        for suffix, image in scan.images.items()
    }
    save_prepared(replace(scan, images=brains), folder)
    write_volume(folder / SCAN_FILE, brains[T1W])
    write_volume(folder / LESIONS_FILE, dictionary.lesions)
    write_volume(folder / DRAWN_FILE, dictionary.drawn)
    write_table(folder / TABLE_FILE, dictionary.table)


def load_dictionary(donor: Donor, folder: Path) -> LesionDictionary:
    scan = load_prepared(donor, folder)
    lesions, drawn = (
        Numbered(read_voxels(folder / name)[0], scan.grid) for name in (LESIONS_FILE, DRAWN_FILE)
    )
    table = read_table(folder / TABLE_FILE)
    return LesionDictionary(donor.label, scan, lesions, drawn, table.assign(donor=donor.label))


def number_drawn(mask: Mask, lesions: Numbered, settings: Settings) -> Numbered:
    """A drawn voxel goes with the nearest visible lesion in its connected part of the mask.

    Specks under the size floor count only where there is nothing larger: they are not placed,
    and would leave holes. Parts with nothing visible get new numbers.
    """
    parts = connected_parts(mask, settings.connectivity)
    numbered = np.zeros_like(parts.data)
    last = int(lesions.data.max())
    for part, box in parts.boxes():
        inside = parts.data[box] == part
        visible = lesions.data[box][inside]
        sizes = np.bincount(visible, visible > 0)
        if not sizes.any():
            last += 1
            numbered[box][inside] = last
            continue
        large = sizes * mask.grid.voxel_mm3 > settings.min_lesion_mm3
        large[sizes.argmax()] = True
        points_mm, seeds = np.argwhere(inside) * mask.grid.spacing_mm, large[visible]
        numbered[box][inside] = visible[seeds][KDTree(points_mm[seeds]).query(points_mm)[1]]
    return Numbered(numbered, mask.grid)


def _appearance(lesion: Mask, box: Box, scan: PreparedScan) -> dict[str, float]:
    around = measures.surroundings(lesion, scan.white_matter.data[box])
    return {"volume_mm3": measures.volume_mm3(lesion)} | {
        contrast_column(suffix): measures.contrast(image.data[box], lesion, around)
        for suffix, image in scan.images.items()
    }


class _Ruler:
    """Measures from contour to contour, so that touching is 0 mm at every voxel size."""

    def __init__(self, target: Mask) -> None:
        self._grid: Grid = target.grid
        self._tree = KDTree(np.argwhere(target.data) * target.grid.spacing_mm)

    def gap_mm(self, lesion: Mask) -> float:
        if self._tree.n == 0:
            return math.nan
        spacing_mm = self._grid.spacing_mm
        voxels = self._grid.to_voxels(lesion.grid.to_world(np.argwhere(lesion.data)))
        points_mm = voxels * spacing_mm
        nearest_mm = self._tree.data[self._tree.query(points_mm)[1]]
        gaps_mm = (np.abs(points_mm - nearest_mm) - spacing_mm).clip(0)
        return float(np.linalg.norm(gaps_mm, axis=1).min())
