"""One scan, given as a file: its results lie beside the output, and have no records."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from bids_lesionsim import store
from bids_lesionsim.errors import OutputError, UsageError
from bids_lesionsim.inputs.assessment import check_atlases
from bids_lesionsim.inputs.filenames import sidecar
from bids_lesionsim.inputs.validation import check_scans
from bids_lesionsim.model.scans import Dataset, Patient, Scan
from bids_lesionsim.patients.processing import GENERATOR, Processing
from bids_lesionsim.patients.scan_result import ScanResult
from bids_lesionsim.workflow.resources import Resources
from bids_lesionsim.workflow.workspace import Workspace


def lone_scan(t1w: Path, lesion_mask: Path | str | None, mask_drawn_on: Path | str | None) -> Scan:
    store.require_file(t1w)
    subject = re.match(r"sub-([A-Za-z0-9]+)", t1w.name)
    dataset, name = Dataset(t1w.parent.name, t1w.parent), sidecar(t1w).stem
    scan = Scan(dataset=dataset, name=name, person=subject[1] if subject else name, t1w=t1w)
    if lesion_mask is None:
        if mask_drawn_on:
            raise UsageError("--mask-drawn-on says where a lesion mask lies. Give the mask too.")
        return scan
    drawn_on = Path(mask_drawn_on).absolute() if mask_drawn_on else None
    return Patient(**vars(scan), lesion_mask=Path(lesion_mask).absolute(), mask_drawn_on=drawn_on)


def process_file(
    processing: Processing, scan: Scan, image: Path, resources: Resources, overwrite: bool
) -> ScanResult:
    processing.file_name(scan)
    _check_replaceable(scan, processing.files(image), overwrite)
    check_scans([scan], resources.nprocs)
    check_atlases(processing.atlases, resources.nprocs, resources.cache)
    image.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(image.parent, os.W_OK):
        raise OutputError(f"{image.parent} cannot be written to. Choose another folder.")
    with threadpool_limits(1), store.scratch_folder(resources.work_dir) as scratch:
        log = sidecar(image).with_suffix(".log")
        result = processing.apply(
            scan, image, Workspace(scratch, resources.cache, log, resources.nprocs)
        )
    if result.failed:
        # An earlier result would pass for this scan's.
        image.unlink(missing_ok=True)
    return result


def _check_replaceable(scan: Scan, files: Sequence[Path], overwrite: bool) -> None:
    image = files[0]
    if not image.name.endswith((".nii", ".nii.gz")):
        raise UsageError(f"{image} must end in .nii.gz or .nii.")
    masks = [scan.lesion_mask, scan.mask_drawn_on] if isinstance(scan, Patient) else []
    if {sidecar(image).resolve(), image.resolve()} & {
        path.resolve()
        for source in (scan.t1w, *masks)
        if source
        for path in (source, sidecar(source))
    }:
        raise UsageError(f"{image} has the name of an input. Choose another.")
    twin = image.with_suffix("" if image.suffix == ".gz" else ".nii.gz")
    if twin.exists():
        raise OutputError(f"{image} would share its sidecar with {twin}. Choose another name.")
    present = [path for path in files if path.exists()]
    if present and not is_ours(sidecar(image)):
        raise OutputError(f"{present[0]} is not a file of ours to replace. Choose another name.")
    if image.exists() and not overwrite:
        raise OutputError(f"{image} exists. Choose another name, or pass --overwrite.")


def is_ours(description: Path) -> bool:
    match store.read_json(description) if description.exists() else None:
        case {"Versions": {**versions}}:
            return GENERATOR in versions
    return False
