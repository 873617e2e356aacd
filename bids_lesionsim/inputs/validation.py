"""Looks at every input before long work begins, and reports all that is wrong at once."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bids_lesionsim.anatomy.structures import PAPER_VALUES
from bids_lesionsim.anatomy.thumbnail import Thumbnail, thin_out
from bids_lesionsim.errors import InputError, Problems
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.header import read_header
from bids_lesionsim.imaging.io import read_labels, read_mask, read_voxels
from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.lesion_checks import check_against_scans, read_lesion_mask
from bids_lesionsim.model.scans import Atlas, Host, LabelFile, Patient, Scan

FIELD_OF_VIEW_MM = (40, 1000)
_MIN_SHARE_INSIDE = 0.75


def check_scans(scans: Sequence[Scan], threads: int) -> None:
    """Read every file that these scans name."""
    problems = Problems()
    passed: set[str] = set()

    def check(scan: Scan) -> None:
        """Copies and links are read once."""
        if (content := digests.of_everything(scan)) not in passed:
            _check_scan(scan)
            passed.add(content)

    with ThreadPoolExecutor(threads) as pool:
        for outcome in [pool.submit(check, scan) for scan in scans]:
            with problems.collect():
                outcome.result()
    problems.raise_if_any()


def _check_lesion_mask(patient: Patient, thumbnails: Mapping[Path, Thumbnail]) -> None:
    """`thumbnails` has those of the patient's images that could be read."""
    path, image = patient.lesion_mask, patient.mask_drawn_on or patient.t1w
    mask = read_lesion_mask(path)
    if mask.data.any() and {image, patient.t1w} <= thumbnails.keys():
        _check_place(path, mask.grid.to_world(np.argwhere(mask.data)), image, thumbnails[image])
        check_against_scans(patient, mask)


def _check_scan(scan: Scan) -> None:
    problems = Problems()
    thumbnails: dict[Path, Thumbnail] = {}
    drawn_on = scan.mask_drawn_on if isinstance(scan, Patient) else None
    with problems.collect():
        thumbnails[scan.t1w] = _look_at(scan.t1w)
    others = [] if isinstance(scan, Atlas) else [*scan.contrasts.values(), drawn_on]
    for path in dict.fromkeys(filter(None, others)):
        with problems.collect():
            thumbnails[path] = _look_at(path)
    if scan.brain_mask:
        with problems.collect():
            _check_brain_mask(scan.brain_mask, scan.t1w, thumbnails.get(scan.t1w))
    if isinstance(scan, Patient):
        with problems.collect():
            _check_lesion_mask(scan, thumbnails)
    if isinstance(scan, Host | Atlas) and scan.labels:
        with problems.collect():
            _check_labels(scan.labels, scan.t1w, thumbnails.get(scan.t1w))
    problems.raise_if_any()


def _look_at(path: Path) -> Thumbnail:
    data, grid = read_voxels(path)
    extent_mm = grid.spacing_mm * grid.shape
    if extent_mm.min() < FIELD_OF_VIEW_MM[0] or extent_mm.max() > FIELD_OF_VIEW_MM[1]:
        raise InputError(
            f"{path} spans {' x '.join(f'{size:.0f}' for size in extent_mm)} mm, which is no "
            "head. Give the whole scan, with its true voxel size."
        )
    thumbnail = Thumbnail.at(data, grid)
    if not thumbnail.body.any():
        raise InputError(f"{path} is empty: it shows no head. Convert the scan again.")
    if np.unique(thumbnail.values).size <= 2:
        raise InputError(f"{path} has only two values, as a mask does. Give the scan itself.")
    return thumbnail


def _check_brain_mask(path: Path, t1w: Path, thumbnail: Thumbnail | None) -> None:
    mask = read_mask(path)
    data, grid = thin_out(mask.data, mask.grid)
    if not data.any():
        raise InputError(f"{path} is empty. Remove it, and the brain will be found without it.")
    if thumbnail:
        _check_place(path, grid.to_world(np.argwhere(data)), t1w, thumbnail)


def _check_labels(file: LabelFile, t1w: Path, thumbnail: Thumbnail | None) -> None:
    kept = {value: ours for value, ours in file.scheme.items() if ours in PAPER_VALUES}
    labels = read_labels(file.path, kept)
    voxels = np.argwhere(labels.data != 0)
    if thumbnail and len(voxels):
        _check_place(file.path, labels.grid.to_world(voxels), t1w, thumbnail)


def _check_place(path: Path, points_mm: Array, image: Path, thumbnail: Thumbnail) -> None:
    """Refuse a mask or label file that does not lie on the image that it describes."""
    own, header = read_header(path).grid.storage, read_header(image)
    if own and header.qform is not None and np.allclose(own.affine, header.qform, atol=1e-3):
        raise InputError(
            f"{path} follows the qform of {image}, whose sform differs and is the one that "
            "counts. Give both files the same geometry, as `fslcpgeom` does."
        )
    if (inside := thumbnail.share_inside(points_mm)) < _MIN_SHARE_INSIDE:
        raise InputError(
            f"{path} misses the brain of {image}: {1 - inside:.0%} of it lies outside. "
            "Give one in the space of that image."
        )
