"""The participant level: makes the cases, segments them, and scores them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from bids_lesionsim.derivatives.description import check_unclaimed, describe
from bids_lesionsim.derivatives.layout import OutputFolder, check_output_folder
from bids_lesionsim.errors import IncompleteRunError, UsageError
from bids_lesionsim.model.cases import ATROPHY, HEALTHY, RESAMPLED
from bids_lesionsim.study import sections
from bids_lesionsim.study.case_maker import CaseMaker
from bids_lesionsim.study.cohort import Cohort, assemble
from bids_lesionsim.study.design import Study
from bids_lesionsim.study.import_labels import import_tasks
from bids_lesionsim.study.outcomes import findings_of
from bids_lesionsim.study.plan import read_plans
from bids_lesionsim.study.score import scoring_tasks
from bids_lesionsim.study.segment import SegmentStage
from bids_lesionsim.study.simulate import Simulation
from bids_lesionsim.study.task_names import labels_task
from bids_lesionsim.workflow.ledger import Record
from bids_lesionsim.workflow.resources import Resources
from bids_lesionsim.workflow.runner import Runner, incomplete
from bids_lesionsim.workflow.tasks import FAILURES, Shard, Task, with_needs

log = logging.getLogger(__name__)

Stage = Literal["simulate", "segment"]


@dataclass(frozen=True)
class RunSummary:
    """The state of each of the run's tasks by name: a record's status, or `to do` in a dry run."""

    states: Mapping[str, str]

    def __str__(self) -> str:
        counts = Counter(self.states.values())
        return f"{len(self.states)} tasks: " + ", ".join(f"{n} {s}" for s, n in counts.items())


def run_participant(
    study: Study,
    output_dir: Path | str,
    *,
    nprocs: int | None = None,
    omp_nthreads: int = 1,
    work_dir: Path | str | None = None,
    time_limit_s: float | None = None,
    stage: Stage | None = None,
    shard: tuple[int, int] | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    retry_failed: bool = False,
) -> RunSummary:
    """Make and segment whatever of a study is not yet done in its output folder.

    Parameters
    ----------
    study : Study
        What to study.
    output_dir : path
        A new folder, or one that earlier runs have filled.
    nprocs : int, optional
        Cores to use. By default, all that this job may.
    omp_nthreads : int
        Cores for each task.
    work_dir : path, optional
        For scratch files and the prepared atlases. By default, ``work`` in `output_dir`.
    time_limit_s : float, optional
        An outside tool that takes longer on one image has failed.
    stage : {"simulate", "segment"}, optional
        Do only this part.
    shard : (int, int), optional
        Do only part I, from 1, of N.
    dry_run : bool
        Check the inputs and list the tasks, but write nothing.
    overwrite : bool
        Redo the results whose settings, inputs or tools have changed, where that is else refused.
    retry_failed : bool
        Give failed segmentations another try.

    Returns
    -------
    RunSummary
        Its `states` has each task's state, by name.

    Raises
    ------
    LesionSimError
        If an input cannot be used. Also, once all else is done, if tasks are missing or a method
        failed on every case.

    Examples
    --------
    >>> study = Study("data/healthy", ms_dirs="data/ms", atlas_dir="data/atlases")
    >>> set(run_participant(study, "study", dry_run=True).states.values())
    {'to do'}
    """
    if stage not in (None, *get_args(Stage)):
        raise UsageError(f"There is no stage {stage!r}: choose simulate or segment.")
    out = OutputFolder(Path(output_dir).resolve())
    resources = Resources.of(work_dir or out.work, nprocs, omp_nthreads, time_limit_s)
    part = Shard(*shard) if shard else None
    check_output_folder(out.root, study.input_folders())
    check_unclaimed(out)
    ledger = sections.study_ledger(out)
    cohort = assemble(study, ledger, resources, dry_run=dry_run)
    simulation, segmentation = _tasks(study, cohort, out, resources)
    everything = [*simulation, *segmentation]
    tasks = {None: everything, "simulate": simulation, "segment": segmentation}[stage]
    if part:
        tasks = with_needs(part.of(tasks), tasks)

    structures = sections.of_structures(cohort.structures)
    ledger.adopt(everything, structures, overwrite=overwrite)
    runner = Runner(ledger, resources, retry_failed)
    done = runner.done(tasks)
    if dry_run:
        return RunSummary(
            {t.name: done[t.name].status if t.name in done else "to do" for t in tasks}
        )
    plans = cohort.plans(list(study.imports))
    with ledger.joining(everything, structures, overwrite=overwrite):
        describe(
            out.root,
            "Lesion simulation study",
            cohort.datasets,
            cohort.structures,
            works=len(done) < len(tasks),
            synthetic=plans[0].synthetic,
        )
        for plan in plans:
            plan.save(out)
        for host in cohort.hosts:
            if host.labels is None:
                for case in HEALTHY, RESAMPLED, ATROPHY:
                    ledger.withdraw(labels_task(host.name, case))
    records = runner.run(tasks, "Study")
    _tell_findings(cohort, records)
    # A shard's baseline may be another shard's work, so the group level scores those.
    if not part:
        # Opened anew, to know the provenance of the jobs that have joined since.
        ledger = sections.study_ledger(out)
        scoring = scoring_tasks(ledger, read_plans(out), plans[0].hosts)
        records |= Runner(ledger, resources).run(scoring, "Scoring")
    if problems := incomplete(records) + _failed_everywhere(tasks, records):
        if stage == "segment" and not all(ledger.current(task.name) for task in simulation):
            problems += "Cases are missing, and --stage segment makes none. Run --stage simulate."
        raise IncompleteRunError(problems.strip())
    return RunSummary({task.name: records[task.name].status for task in tasks})


def _tasks(
    study: Study, cohort: Cohort, out: OutputFolder, resources: Resources
) -> tuple[list[Task], list[Task]]:
    settings, versions, threads = study.settings, cohort.simulation_versions, resources.threads
    bet = next((used[sections.BET] for used in cohort.extraction.values()), {})
    simulation = Simulation(
        CaseMaker(out, settings, {**versions, **bet}, cohort.structures, resources.workers),
        sections.of_simulation(settings, versions, threads),
        {donor.label: donor for donor in cohort.donors},
        cohort.sham_sources,
        cohort.extraction,
    )
    return simulation.tasks(cohort.hosts, cohort.cases), [
        *SegmentStage(out, cohort, settings.random_seed, threads).tasks(),
        *import_tasks(out, study.imports, cohort),
    ]


def _tell_findings(cohort: Cohort, records: Mapping[str, Record]) -> None:
    """Once for each host. Those about its scan were told when it was checked."""
    told = {
        (host.name, f.message) for host in cohort.hosts for f in cohort.quality[host.t1w].findings
    }
    for name, record in records.items():
        for finding in findings_of(record):
            if (key := (name.split("/")[1], finding.message)) not in told:
                told.add(key)
                log.warning("warning: %s: %s", name, finding.message)


def _failed_everywhere(tasks: Sequence[Task], records: Mapping[str, Record]) -> str:
    tried: dict[str, list[Record]] = defaultdict(list)
    for task in tasks:
        if task.kind.startswith("seg-") and records[task.name].status != "skipped":
            tried[task.kind.removeprefix("seg-")].append(records[task.name])
    return "".join(
        f"{method} failed on every case: {results[0].message} Retry with --retry-failed.\n"
        for method, results in tried.items()
        if all(record.status in FAILURES for record in results)
    )
