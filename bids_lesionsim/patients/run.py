"""Segments or fills real patients' scans: one file, or a whole BIDS dataset."""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from bids_lesionsim import store
from bids_lesionsim.derivatives.description import check_unclaimed, describe
from bids_lesionsim.derivatives.layout import OutputFolder, check_output_folder
from bids_lesionsim.errors import IncompleteRunError, OutputError, Problems, UsageError
from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.filenames import sidecar
from bids_lesionsim.inputs.reading import read_patients
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.inputs.validation import check_scans
from bids_lesionsim.model.scans import Atlas, Dataset, Patient, Scan
from bids_lesionsim.open_data.fetch import find_atlases
from bids_lesionsim.patients.processing import (
    GENERATOR,
    Filling,
    ScanResult,
    Segmenting,
    Treatment,
    write_volumes,
)
from bids_lesionsim.segmenters import remedies
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.segmenters.methods import needs_atlases, parse_method
from bids_lesionsim.segmenters.registry import SegmenterOptions, defined_names, ready_segmenter
from bids_lesionsim.store import require_file
from bids_lesionsim.workflow.ledger import Ledger
from bids_lesionsim.workflow.provenance import method_section
from bids_lesionsim.workflow.resources import Resources, user_folder
from bids_lesionsim.workflow.runner import Runner, incomplete
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace

PathLike = Path | str


def segment(
    t1w: PathLike,
    output: PathLike,
    *,
    lesion_mask: PathLike | None = None,
    atlas_dir: PathLike | None = None,
    method: str | None = None,
    selection: Selection | None = None,
    segmenter_options: SegmenterOptions | None = None,
    nprocs: int | None = None,
    work_dir: PathLike | None = None,
    overwrite: bool = False,
) -> list[ScanResult]:
    """Write the labels, a table of volumes and a picture of a scan, or of a dataset's scans.

    `method` defaults to `fusion+mask` where there is a lesion mask, and to `fusion` elsewhere.
    """
    selection, options = selection or Selection(), segmenter_options or SegmenterOptions()
    if options.definitions and not method:
        names = ", ".join(defined_names(options))
        raise UsageError(f"--segmenter defines {names}. Say which method to run, with --method.")
    chosen = parse_method(method or "fusion")
    if method and lesion_mask and not chosen.remedy:
        raise UsageError(f"{method} takes no lesion mask. Use {method}+fill, or leave it out.")
    segmenter, versions = ready_segmenter(chosen.segmenter, options)
    atlases = _atlases(atlas_dir, selection) if needs_atlases(chosen, segmenter) else []
    versions |= {"remedies": str(remedies.ALGORITHM)}
    if chosen.remedy == "fill":
        versions |= Fusion().versions()
    treatment = Segmenting(chosen if method else None, segmenter, versions, atlases)
    return _treat(treatment, t1w, lesion_mask, output, selection, nprocs, work_dir, overwrite)


def fill(
    t1w: PathLike,
    lesion_mask: PathLike | None,
    output: PathLike,
    *,
    atlas_dir: PathLike | None = None,
    remedy: str = "fill",
    selection: Selection | None = None,
    nprocs: int | None = None,
    work_dir: PathLike | None = None,
    overwrite: bool = False,
) -> list[ScanResult]:
    """Write a scan with its lesions filled, and a picture. A dataset holds its own masks."""
    if remedy not in ("fill", "wmfill"):
        raise UsageError(f"There is no fill named {remedy!r}. Choose fill or wmfill.")
    selection = selection or Selection()
    atlases = _atlases(atlas_dir, selection) if remedy == "fill" else []
    treatment = Filling(
        remedy, {"remedies": str(remedies.ALGORITHM), **Fusion().versions()}, atlases
    )
    return _treat(treatment, t1w, lesion_mask, output, selection, nprocs, work_dir, overwrite)


def _atlases(atlas_dir: PathLike | None, selection: Selection) -> list[Atlas]:
    # Loading the validator would take a large part of one scan's time.
    return find_atlases(atlas_dir, replace(selection, validate=False))


def _treat(
    treatment: Treatment,
    source: PathLike,
    lesion_mask: PathLike | None,
    output: PathLike,
    selection: Selection,
    nprocs: int | None,
    work_dir: PathLike | None,
    overwrite: bool,
) -> list[ScanResult]:
    source, output = Path(source).absolute(), Path(output).absolute()
    if not source.is_dir():
        resources = Resources.of(work_dir or user_folder(), nprocs)
        return [
            _treat_file(treatment, _lone_scan(source, lesion_mask), output, resources, overwrite)
        ]
    if lesion_mask:
        raise UsageError(
            f"{source} is a dataset, and holds its own masks. Leave out {lesion_mask}."
        )
    out = OutputFolder(output.resolve())
    resources = Resources.of(work_dir or out.work, nprocs)
    return _treat_dataset(treatment, read_patients(source, selection), out, resources, overwrite)


def _lone_scan(t1w: Path, lesion_mask: PathLike | None) -> Scan:
    require_file(t1w)
    subject = re.match(r"sub-([A-Za-z0-9]+)", t1w.name)
    dataset, name = Dataset(t1w.parent.name, t1w.parent), sidecar(t1w).stem
    scan = Scan(dataset=dataset, name=name, person=subject[1] if subject else name, t1w=t1w)
    if lesion_mask is None:
        return scan
    return Patient(**vars(scan), lesion_mask=Path(lesion_mask).absolute())


def _treat_file(
    treatment: Treatment, scan: Scan, image: Path, resources: Resources, overwrite: bool
) -> ScanResult:
    treatment.file_name(scan)
    _check_replaceable(scan, treatment.files(image), overwrite)
    check_scans([scan], resources.nprocs)
    _check_once(treatment.atlases, resources)
    image.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(image.parent, os.W_OK):
        raise OutputError(f"{image.parent} cannot be written to. Choose another folder.")
    with threadpool_limits(1), store.scratch_folder(resources.work_dir) as scratch:
        log = sidecar(image).with_suffix(".log")
        workspace = Workspace(scratch, resources.cache, log, resources.nprocs)
        return treatment.apply(scan, image, workspace)


def _check_replaceable(scan: Scan, files: Sequence[Path], overwrite: bool) -> None:
    image = files[0]
    if not image.name.endswith((".nii", ".nii.gz")):
        raise UsageError(f"{image} must end in .nii.gz or .nii.")
    inputs = [scan.t1w, *([scan.lesion_mask] if isinstance(scan, Patient) else [])]
    if {sidecar(image).resolve(), image.resolve()} & {
        path.resolve() for source in inputs for path in (source, sidecar(source))
    }:
        raise UsageError(f"{image} has the name of an input. Choose another.")
    twin = image.with_suffix("" if image.suffix == ".gz" else ".nii.gz")
    if twin.exists():
        raise OutputError(f"{image} would share its sidecar with {twin}. Choose another name.")
    present = [path for path in files if path.exists()]
    if present and not _is_ours(sidecar(image)):
        raise OutputError(f"{present[0]} is not a file of ours to replace. Choose another name.")
    if image.exists() and not overwrite:
        raise OutputError(f"{image} exists. Choose another name, or pass --overwrite.")


def _is_ours(description: Path) -> bool:
    match store.read_json(description) if description.exists() else None:
        case {"Versions": {**versions}}:
            return GENERATOR in versions
    return False


def _check_once(atlases: Sequence[Atlas], resources: Resources) -> None:
    """The cache remembers atlases that passed: checking them takes longer than one scan's work."""
    passed = resources.cache / "checked" / store.fingerprint(digests.of_atlases(atlases))
    if not passed.exists():
        check_scans(atlases, resources.nprocs)
        store.write_text(passed, "")


def _treat_dataset(
    treatment: Treatment,
    scans: Sequence[Scan],
    out: OutputFolder,
    resources: Resources,
    overwrite: bool,
) -> list[ScanResult]:
    problems, tasks = Problems(), []
    check_output_folder(
        out.root, [scan.dataset.root for scan in (scans[0], *treatment.atlases[:1])]
    )
    check_scans([*scans, *treatment.atlases], resources.nprocs)
    atlas_provenance = digests.of_atlases(treatment.atlases) if treatment.atlases else {}
    for scan in scans:
        with problems.collect():
            image = out.anat(scan.name) / treatment.file_name(scan)
            kind = sidecar(image).stem.removeprefix(f"{scan.name}_")
            own_provenance = (
                digests.of_patient(scan, scan.name)
                if isinstance(scan, Patient)
                else digests.of_t1w(scan)
            )
            tasks.append(
                Task(
                    name=f"{kind}/{scan.name}",
                    work=partial(_work, treatment, scan, image),
                    outputs=treatment.files(image),
                    provenance={
                        method_section(kind): treatment.versions,
                        **atlas_provenance,
                        **own_provenance,
                    },
                )
            )
    problems.raise_if_any()
    ledger = Ledger(out)
    check_unclaimed(out)
    ledger.adopt(tasks, overwrite=overwrite)
    with ledger.joining(tasks, overwrite=overwrite):
        describe(out.root, "Patients' scans, segmented or filled", [scans[0].dataset])
    records = Runner(ledger, resources).run(tasks, "Scans")
    with store.locked(out.lock("volumes")):
        # The table covers the whole folder, so that jobs for single subjects add up.
        # The ledger is opened anew, to know the provenance of those that have joined since.
        ledger = Ledger(out)
        if names := sorted(ledger.names("seg-*_dseg"), key=lambda name: name.split("/")[::-1]):
            segmented = [ScanResult(**ledger.facts(n)) for n in names if ledger.succeeded(n)]
            write_volumes(out.root / "volumes.tsv", segmented)
    if message := incomplete(records):
        raise IncompleteRunError(message.strip())
    return [ScanResult(**records[task.name].facts) for task in tasks]


def _work(treatment: Treatment, scan: Scan, image: Path, workspace: Workspace) -> Outcome:
    return Outcome(facts=asdict(treatment.apply(scan, image, workspace)))
