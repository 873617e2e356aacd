"""Takes a request to the route for one file, or to that for a dataset."""

from dataclasses import dataclass, replace
from pathlib import Path

from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import InputError, UsageError
from bids_lesionsim.inputs.reading import read_patients
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.open_data.fetch import find_atlases
from bids_lesionsim.patients.processing import Processing
from bids_lesionsim.patients.scan_result import ScanResult
from bids_lesionsim.patients.single_file import lone_scan, process_file
from bids_lesionsim.workflow.resources import Resources, user_folder

PathLike = Path | str

_MOST_LISTED = 20


@dataclass(frozen=True)
class Request:
    """`source` is a T1w file, or a dataset whose scans `selection` chooses."""

    source: PathLike
    output: PathLike
    lesion_mask: PathLike | None
    mask_drawn_on: PathLike | None
    selection: Selection


def patient_atlases(atlas_dir: PathLike | None, selection: Selection) -> list[Atlas]:
    # Loading the validator would take a large part of one scan's time.
    return find_atlases(atlas_dir, replace(selection, validate=False))


def process(
    processing: Processing,
    request: Request,
    *,
    nprocs: int | None,
    work_dir: PathLike | None,
    overwrite: bool,
    retry_failed: bool,
) -> list[ScanResult]:
    source, output = Path(request.source).absolute(), Path(request.output).absolute()
    if not source.is_dir():
        scan = lone_scan(source, request.lesion_mask, request.mask_drawn_on)
        resources = Resources.of(work_dir or user_folder(), nprocs)
        results = [process_file(processing, scan, output, resources, overwrite)]
    elif given := request.lesion_mask or request.mask_drawn_on:
        raise UsageError(f"{source} is a dataset, and holds its own masks. Leave out {given}.")
    else:
        # Its page needs pandas, which one file should not wait for.
        from bids_lesionsim.patients.whole_dataset import process_dataset

        out, scans = OutputFolder(output.resolve()), read_patients(source, request.selection)
        resources = Resources.of(work_dir or out.work, nprocs)
        results = process_dataset(processing, scans, out, resources, overwrite, retry_failed)
    if all(result.failed for result in results):
        reasons = (f"\n  {r.scan}: {' '.join(r.warnings)}" for r in results[:_MOST_LISTED])
        raise InputError(f"No scan of {source} succeeded; look at the pictures.{''.join(reasons)}")
    return results
