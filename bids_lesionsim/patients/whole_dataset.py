"""A dataset's scans as tasks, and the table and page that cover the whole output folder."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES
from bids_lesionsim.derivatives.description import check_unclaimed, describe
from bids_lesionsim.derivatives.layout import OutputFolder, check_output_folder
from bids_lesionsim.errors import IncompleteRunError, Problems
from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.assessment import assessment_key, check_atlases
from bids_lesionsim.inputs.filenames import sidecar
from bids_lesionsim.inputs.validation import check_scans
from bids_lesionsim.model.acquisition import mixture_warning
from bids_lesionsim.model.scans import Atlas, Patient, Scan
from bids_lesionsim.patients.processing import Processing, route_versions
from bids_lesionsim.patients.scan_result import COLUMNS, ScanResult, volumes_row
from bids_lesionsim.report.scans_page import ScanCard, write_scans_page
from bids_lesionsim.workflow.ledger import Ledger, Record
from bids_lesionsim.workflow.provenance import Provenance, method_section
from bids_lesionsim.workflow.resources import Resources
from bids_lesionsim.workflow.runner import Runner, incomplete
from bids_lesionsim.workflow.shared_tables import rewrite_table
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace

log = logging.getLogger(__name__)

_SEGMENTATIONS, _FILLS = "seg-*_dseg", "desc-*_T1w"
_DATASET_NAME = "Patients' scans, measured or filled"
OUTDATED = "Its inputs or tools have changed, or its files are gone. Run it again."


def process_dataset(
    processing: Processing,
    scans: Sequence[Scan],
    out: OutputFolder,
    resources: Resources,
    overwrite: bool,
    retry_failed: bool,
) -> list[ScanResult]:
    check_inputs(scans, processing.atlases, out, resources)
    tasks, ledger = _tasks(processing, scans, out), Ledger(out)
    records = run_tasks(tasks, scans, Runner(ledger, resources, retry_failed), "Scans", overwrite)
    for scan, task in zip(scans, tasks, strict=True):
        for earlier in processing.replaces(scan) if records[task.name].status != "missing" else ():
            _withdraw_replaced(ledger, _task_name(scan, earlier), scan)
    with store.locked(out.lock("volumes")):
        # Opened anew, to know the provenance of the jobs that have joined since.
        _summarise(Ledger(out))
    if message := incomplete(records):
        raise IncompleteRunError(message.strip())
    return [ScanResult(**records[task.name].facts) for task in tasks]


def check_inputs(
    scans: Sequence[Scan], atlases: Sequence[Atlas], out: OutputFolder, resources: Resources
) -> None:
    check_output_folder(out.root, [scan.dataset.root for scan in (scans[0], *atlases[:1])])
    check_unclaimed(out)
    check_scans(scans, resources.nprocs)
    check_atlases(atlases, resources.nprocs, resources.cache)


def run_tasks(
    tasks: Sequence[Task], scans: Sequence[Scan], runner: Runner, title: str, overwrite: bool
) -> dict[str, Record]:
    """Join the output folder, unless its results are of other inputs, and do what is not done."""
    ledger = runner.ledger
    inputs = {name: files for scan in scans for name, files in _inputs(scan, ledger.provenance)}
    inputs |= _unchecked(ledger.provenance, tasks)
    ledger.adopt(tasks, inputs, overwrite=overwrite)
    with ledger.joining(tasks, inputs, overwrite=overwrite):
        works = len(runner.done(tasks)) < len(tasks)
        describe(ledger.out.root, _DATASET_NAME, [scans[0].dataset], ALL_STRUCTURES, works=works)
    return runner.run(tasks, title)


def scan_provenance(scan: Scan) -> Provenance:
    return digests.of_patient(scan) if isinstance(scan, Patient) else digests.of_t1w(scan)


def _tasks(processing: Processing, scans: Sequence[Scan], out: OutputFolder) -> list[Task]:
    atlases = digests.of_atlases(processing.atlases) if processing.atlases else {}
    problems, tasks = Problems(), []
    for scan in scans:
        with problems.collect():
            image = out.anat(scan.name) / processing.file_name(scan)
            name = _task_name(scan, image.name)
            versions = {method_section(name.partition("/")[0]): processing.versions(scan)}
            task = Task(
                name=name,
                work=partial(_work, processing, scan, image),
                outputs=processing.files(image),
                provenance={**versions, **atlases, **scan_provenance(scan)},
                algorithm=assessment_key(scan),
            )
            tasks.append(task)
    problems.raise_if_any()
    return tasks


def _task_name(scan: Scan, file_name: str) -> str:
    return f"{sidecar(Path(file_name)).stem.removeprefix(f'{scan.name}_')}/{scan.name}"


def _inputs(scan: Scan, stored: Provenance) -> Iterator[tuple[str, dict[str, str]]]:
    """A scan's files, for its results with a mask and without, so that a change outdates both."""
    yield from ((section, dict(files)) for section, files in digests.of_t1w(scan).items())
    if not isinstance(scan, Patient) and (section := digests.patient_section(scan)) in stored:
        yield section, {name: v for name, v in stored[section].items() if name != "lesion mask"}


def _unchecked(stored: Provenance, tasks: Sequence[Task]) -> dict[str, dict[str, str]]:
    """Outdates the other results of format 1 as well, so that no table mixes releases."""
    named = {section for task in tasks for section in task.provenance}
    return {
        section: {**versions, **route_versions(None)}
        for section, versions in stored.items()
        if section.startswith(method_section("seg-"))
        and section not in named
        and "checks" not in versions
    }


def _work(processing: Processing, scan: Scan, image: Path, workspace: Workspace) -> Outcome:
    result = processing.apply(scan, image, workspace)
    if result.failed:
        return Outcome("failed", " ".join(result.warnings), asdict(result))
    return Outcome(facts=asdict(result))


def _withdraw_replaced(ledger: Ledger[OutputFolder], name: str, scan: Scan) -> None:
    """Unless it was asked for by name, which shows in its being made with today's mask."""
    record = ledger.stored(name)
    is_wanted = (
        isinstance(scan, Patient) and record and digests.patient_section(scan) in record.provenance
    )
    is_format_1 = record and record.facts and "failed" not in record.facts
    if record and (is_format_1 or not is_wanted):
        ledger.forget(name)
        log.warning("%s is removed, as the scan now has a result by another default method.", name)


def _summarise(ledger: Ledger[OutputFolder]) -> None:
    """Covers the whole folder, so that jobs for single subjects add up."""
    segmented, filled = (dict(_results(ledger, kind)) for kind in (_SEGMENTATIONS, _FILLS))
    if segmented:
        rows = [volumes_row(result) for result in segmented.values()]
        rewrite_table(ledger.out, ledger.out.volumes, rows, COLUMNS)
    cards = [
        ScanCard(
            result.scan, result.method, result.warnings, result.failed, _picture(ledger.out, name)
        )
        for name, result in (segmented | filled).items()
    ]
    write_scans_page(ledger.out.scans_page, cards)
    found = {r.scan: r.acquisition for r in segmented.values() if r.acquisition and not r.failed}
    if mixture := mixture_warning(list(found.values())):
        log.warning(mixture)
    if outdated := [name for name, result in segmented.items() if OUTDATED in result.warnings]:
        log.warning("volumes.tsv has n/a for these outdated results: %s.", ", ".join(outdated))


def _results(ledger: Ledger[OutputFolder], kind: str) -> Iterator[tuple[str, ScanResult]]:
    for name in sorted(ledger.names(kind), key=lambda name: name.split("/")[::-1]):
        if record := ledger.current(name):
            yield name, ScanResult(**record.facts)
        elif facts := (ledger.stored(name) or Record()).facts:
            yield name, ScanResult(facts["scan"], facts["method"], {}, [OUTDATED], failed=True)


def _picture(out: OutputFolder, task_name: str) -> Path:
    kind, scan = task_name.split("/")
    return out.anat(scan) / f"{scan}_{kind}.png"
