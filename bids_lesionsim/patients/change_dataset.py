"""A dataset's people as tasks, and the tables and page that cover the whole output folder."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial

from bids_lesionsim import store
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import IncompleteRunError, UsageError
from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.assessment import assessment_key
from bids_lesionsim.inputs.dataset import Folder
from bids_lesionsim.inputs.visits import Series, natural_order, subject_of
from bids_lesionsim.longitudinal.results import COLUMNS, Change, cohort_means
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.patients.change_person import measure_person, table_row, versions
from bids_lesionsim.patients.whole_dataset import OUTDATED, check_inputs, run_tasks, scan_provenance
from bids_lesionsim.report.cohort_page import PersonEntry, write_cohort_page
from bids_lesionsim.tsv import column_name
from bids_lesionsim.workflow.ledger import Ledger, Record
from bids_lesionsim.workflow.provenance import method_section
from bids_lesionsim.workflow.resources import Resources
from bids_lesionsim.workflow.runner import Runner, incomplete
from bids_lesionsim.workflow.shared_tables import rewrite_table
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace

log = logging.getLogger(__name__)

_KIND = "change"
_COHORT_COLUMNS = (
    *("group_by", "group", "structure", "n_people", "n_left_out"),
    *("change_pct_per_year", "low", "high"),
)


def measure_dataset(
    people: Sequence[Series],
    atlases: Sequence[Atlas],
    out: OutputFolder,
    resources: Resources,
    *,
    group_by: str | None,
    overwrite: bool,
    retry_failed: bool,
) -> list[Change]:
    scans = [scan for series in people for scan in series.scans]
    dataset = Folder(scans[0].dataset.root)
    _check_column(dataset, group_by)
    check_inputs(scans, atlases, out, resources)
    tasks, ledger = list(_tasks(people, atlases, out)), Ledger(out)
    earlier = {task.name: _scans_in(ledger.stored(task.name)) for task in tasks}
    if not overwrite:
        _check_none_dropped(earlier, people, out)
    records = run_tasks(tasks, scans, Runner(ledger, resources, retry_failed), "People", overwrite)
    with store.locked(out.lock("cohort")):
        # Opened anew, to know the provenance of the jobs that have joined since.
        ledger = Ledger(out)
        _forget_regrouped(ledger, earlier.keys(), {scan.name for scan in scans})
        _summarise(ledger, dataset, group_by)
    if message := incomplete(records):
        raise IncompleteRunError(message.strip())
    return [row for task in tasks for row in _rows(records[task.name])]


def _tasks(people: Sequence[Series], atlases: Sequence[Atlas], out: OutputFolder) -> Iterator[Task]:
    shared = {method_section(_KIND): versions(), **digests.of_atlases(atlases)}
    for series in people:
        # A `person` may be any text, so files go by the first of the person's subjects.
        subject = min(map(subject_of, series.scans), key=natural_order)
        provenance = dict(shared)
        for scan, day in zip(series.scans, series.days, strict=True):
            provenance |= scan_provenance(scan)
            provenance[f"visit {scan.name}"] = {"person": series.person, "day": str(day)}
        yield Task(
            name=f"{_KIND}/sub-{subject}",
            work=partial(_work, series, subject, atlases, out),
            outputs=(out.change_page(subject),),
            provenance=provenance,
            algorithm=store.fingerprint(list(map(assessment_key, series.scans))),
        )


def _work(
    series: Series, subject: str, atlases: Sequence[Atlas], out: OutputFolder, workspace: Workspace
) -> Outcome:
    rows = measure_person(series, atlases, out.change_page(subject), workspace)
    facts = {"subject": subject, "rows": [vars(row) for row in rows]}
    if all(row.change_pct is None for row in rows):
        return Outcome("failed", " ".join(rows[0].warnings), facts)
    return Outcome(facts=facts)


def _rows(record: Record | None) -> list[Change]:
    return [Change(**row) for row in record.facts.get("rows", ())] if record else []


def _scans_in(record: Record | None) -> set[str]:
    return {name for row in _rows(record) for name in (row.baseline, row.followup)}


def _check_column(dataset: Folder, group_by: str | None) -> None:
    columns = {column for subject in dataset.subjects for column in dataset.traits(subject)}
    if group_by and column_name(group_by) not in columns:
        raise UsageError(
            f"{dataset.root / 'participants.tsv'} has no column `{group_by}` with values in it. "
            + (f"Choose from: {', '.join(sorted(columns))}." if columns else "Add one.")
        )


def _check_none_dropped(
    earlier: dict[str, set[str]], people: Sequence[Series], out: OutputFolder
) -> None:
    """A new visit joins a person's result. One that is gone would take its rows with it."""
    now = {scan.name for series in people for scan in series.scans}
    if dropped := sorted(set().union(*earlier.values()) - now):
        raise UsageError(
            f"{out.root} holds results with visits that this run leaves out: {', '.join(dropped)}. "
            "Use another output folder, or --overwrite to measure those people without them."
        )


def _forget_regrouped(ledger: Ledger[OutputFolder], own: Collection[str], scans: set[str]) -> None:
    """Remove earlier results for these scans under another subject, which would count twice."""
    for name in ledger.names(_KIND):
        if name not in own and _scans_in(ledger.stored(name)) & scans:
            ledger.forget(name)


def _summarise(ledger: Ledger[OutputFolder], dataset: Folder, group_by: str | None) -> None:
    """Covers the whole folder, so that jobs for single subjects add up."""
    out, people = ledger.out, list(_entries(ledger, dataset, group_by))
    rows = [row for entry in people for row in entry.rows]
    rewrite_table(out, out.change_table, list(map(table_row, rows)), COLUMNS)
    means = list(cohort_means(rows, {e.rows[0].person: e.group for e in people if e.group}))
    cohort = [asdict(mean) | {"group_by": mean.group and group_by} for mean in means]
    rewrite_table(out, out.cohort_table, cohort, _COHORT_COLUMNS)
    write_cohort_page(out.change_page(), means, people, group_by)
    if outdated := [entry.rows[0].person for entry in people if not entry.page]:
        log.warning("change.tsv has n/a for these outdated people: %s.", ", ".join(outdated))


def _entries(
    ledger: Ledger[OutputFolder], dataset: Folder, group_by: str | None
) -> Iterator[PersonEntry]:
    for name in sorted(ledger.names(_KIND), key=natural_order):
        current = ledger.current(name)
        if (record := current or ledger.stored(name)) and (rows := _rows(record)):
            subject = record.facts["subject"]
            group = dataset.traits(subject).get(column_name(group_by or ""))
            if current:
                yield PersonEntry(rows, group, ledger.out.change_page(subject))
            else:
                yield PersonEntry(list(map(_outdated, rows)), group, None)


def _outdated(row: Change) -> Change:
    return replace(
        row, change_pct=None, change_pct_per_year=None, error_pct=None, warnings=[OUTDATED]
    )
