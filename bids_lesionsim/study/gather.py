"""Gathers the records of one or more output folders into the group level's tables."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from bids_lesionsim.analysis import metrics
from bids_lesionsim.analysis.results import Results, StudyProvenance
from bids_lesionsim.derivatives.description import releases_of
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import IncompleteRunError, InputError
from bids_lesionsim.inputs import digests
from bids_lesionsim.model.arguments import one_or_more
from bids_lesionsim.model.cases import ATROPHY, HEALTHY, Case
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.report.wording import listed
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.study import sections, task_names
from bids_lesionsim.study.case_rows import FINDING_COLUMNS, case_row, finding_rows
from bids_lesionsim.study.plan import Source, applied, planned_cases
from bids_lesionsim.study.pooling import StudyFolder, check_comparable, check_complete
from bids_lesionsim.study.score import scoring_tasks
from bids_lesionsim.tsv import column_name, read_table
from bids_lesionsim.workflow.ledger import Ledger, Record
from bids_lesionsim.workflow.provenance import method_section
from bids_lesionsim.workflow.resources import Resources
from bids_lesionsim.workflow.runner import Runner, incomplete

Row = dict[str, Any]

_COLUMNS = {
    "cases": "host dataset person case kind donor dose_ml load_ml n_lesions t1w mask database "
    "shape voxel_mm age scanner donor_dataset donor_person donor_shape donor_voxel_mm "
    "donor_scanner drawn_ml",
    "metrics": "host case method structure status " + " ".join(metrics.COLUMNS),
    "skipped": "host case donor dose_ml reason",
    "failures": "host case method status message log",
    "fills": "host case remedy error_pct",
    "findings": " ".join(FINDING_COLUMNS),
}


def read_results(
    output_dir: Path | str,
    *,
    also: Sequence[Path | str] = (),
    group_by: str | None = None,
    allow_incomplete: bool = False,
    nprocs: int | None = None,
    work_dir: Path | str | None = None,
) -> Results:
    """Read a study's tables, first scoring whatever is not yet scored.

    Parameters
    ----------
    output_dir : path
        A folder that the participant level has filled.
    also : paths
        Other output folders, of other hosts, to pool with it.
    group_by : str, optional
        A column of participants.tsv that divides the hosts into databases.
    allow_incomplete : bool
        Go on even though planned results are missing.
    nprocs : int, optional
        Cores to use. By default, all that this job may.
    work_dir : path, optional
        For scratch files. By default, ``work`` in `output_dir`.

    Returns
    -------
    Results
        With the DataFrames `cases`, `metrics`, `lesions`, `skipped`, `failures`, `findings` and
        `fills`.

    Examples
    --------
    >>> metrics = read_results("study").metrics
    >>> bias_pct = metrics.groupby(["method", "case"]).delta_volume_pct.mean()
    """
    folders = [StudyFolder.open(root) for root in (output_dir, *one_or_more(also))]
    check_comparable(folders)
    gatherer = _Gatherer(folders, group_by and column_name(group_by))
    if not allow_incomplete:
        for folder in folders:
            check_complete(folder)
    for folder in folders:
        runner = Runner(folder.ledger, Resources.of(work_dir or folder.ledger.out.work, nprocs))
        records = runner.run(scoring_tasks(folder.ledger, folder.plans, folder.hosts), "Scoring")
        if not allow_incomplete and (problems := incomplete(records)):
            raise IncompleteRunError(problems.strip())
        gatherer.add(folder)
    return gatherer.results()


@dataclass
class _Gatherer:
    folders: Sequence[StudyFolder]
    group_by: str | None
    rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    lesions: list[pd.DataFrame] = field(default_factory=list)
    locations: dict[str, tuple[OutputFolder, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        hosts = [(name, host) for folder in self.folders for name, host in folder.hosts.items()]
        self._structures = sections.structures_in(self.folders[0].ledger.provenance)
        self._host_names = Counter(name for name, _ in hosts)
        self._people = Counter(person for _, person in {(h.dataset, h.person) for _, h in hosts})
        for name, host in hosts:
            if self.group_by and self.group_by not in host.traits:
                raise InputError(
                    f"--group-by {self.group_by}: participants.tsv of {host.dataset} gave {name} "
                    f"no such value. It has: {', '.join(host.traits) or 'no columns'}. "
                    "After editing it, run the participant level again; nothing is redone."
                )

    def add(self, folder: StudyFolder) -> None:
        ledger = folder.ledger
        for name, case, methods in planned_cases(folder.plans):
            source = folder.hosts[name]
            host = f"{source.dataset}/{name}" if self._host_names[name] > 1 else name
            self.locations[host] = ledger.out, name
            key = {"host": host, "case": case.label}
            status = (ledger.current(task_names.case_task(name, case.label)) or Record()).status
            if status != "missing" and case.kind == "lesion":
                table = read_table(ledger.out.lesion_table(name, case.label))
                self.lesions.append(table.assign(**key, donor=case.donor))
            if status == "ok":
                self.rows["cases"].append(self._case(folder, name, case) | key)
                for method in methods:
                    self._add_method(ledger, name, case, method, key)
                self.rows["findings"] += (
                    row | key for row in finding_rows(ledger, name, case, methods)
                )
            else:
                reason = self._explain(ledger, task_names.case_task(name, case.label))
                reason = f"missing: {reason}" if status == "missing" else reason
                details = {"donor": case.donor, "dose_ml": case.dose_ml, "reason": reason}
                self.rows["skipped"].append(key | details)

    def _case(self, folder: StudyFolder, name: str, case: Case) -> Row:
        host, ledger = folder.hosts[name], folder.ledger
        row = case_row(ledger, name, case) | {
            "dataset": host.dataset,
            "person": self._person(name, host),
            "database": host.traits[self.group_by] if self.group_by else host.dataset,
            "age": host.traits.get("age"),
            "scanner": host.traits.get("scanner"),
            **ledger.facts(task_names.case_task(name, HEALTHY.label)),
        }
        for column in ("t1w", "mask"):
            row[column] = row[column] and self._relative(ledger.out.root / str(row[column]))
        if case.donor:
            donor = folder.donors[case.donor]
            about = {
                "dataset": donor.dataset,
                "person": f"{donor.dataset}/{donor.person}",
                "scanner": donor.traits.get("scanner"),
                **ledger.facts(task_names.dictionary_task(case.donor)),
            }
            row |= {f"donor_{column}": value for column, value in about.items()}
        return row

    def _person(self, name: str, host: Source) -> str:
        """Two datasets' sub-01 are two people, unless a `person` column joins them."""
        is_subject = name.split("_")[0] == f"sub-{host.person}"
        is_shared = self._people[host.person] > 1
        return f"{host.dataset}/{host.person}" if is_subject and is_shared else host.person

    def _add_method(
        self, ledger: Ledger[OutputFolder], host: str, case: Case, name: str, key: Row
    ) -> None:
        method = applied(parse_method(name), case)
        task = task_names.segment_task(host, case.label, method.name)
        if ledger.succeeded(task):
            task = task_names.score_task(host, case.label, method.name)
        record = ledger.current(task) or Record()
        labelled = key | {"method": name, "status": record.status}
        scores = record.facts.get("rows") or metrics.empty_rows(self._structures)
        unchanged = {} if case == ATROPHY else {"true_delta_volume_pct": 0.0}
        self.rows["metrics"].extend(labelled | score | unchanged for score in scores)
        if record.status != "ok":
            log = ledger.out.log(task)
            log_name = self._relative(log) if log.exists() else None
            message = self._explain(ledger, task)
            self.rows["failures"].append(labelled | {"message": message, "log": log_name})
        if case.kind == "lesion" and method.fills:
            errors = ledger.facts(task_names.fill_task(host, case.label, method.variant))
            self.rows["fills"].extend(
                key | {"remedy": remedy, "error_pct": error} for remedy, error in errors.items()
            )

    def _explain(self, ledger: Ledger[OutputFolder], task: str) -> str:
        """Reports are passed on, so they name files from the output folder down."""
        record = ledger.current(task)
        message = record.message if record else ledger.why_missing(task)
        # The folder may have moved since the message was recorded.
        return re.sub(r"See /.*/logs/", "See logs/", message.replace(f"{ledger.out.root}/", ""))

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self.folders[0].ledger.out.root)

    def results(self) -> Results:
        tables = {
            name: pd.DataFrame(self.rows[name], columns=columns.split())
            for name, columns in _COLUMNS.items()
        }
        lesions = [table for table in self.lesions if len(table)] or self.lesions[:1]
        return Results(
            cases=tables["cases"].astype(dict.fromkeys(["dose_ml", "load_ml", "drawn_ml"], float)),
            metrics=tables["metrics"].astype(dict.fromkeys(metrics.COLUMNS, float)),
            lesions=pd.concat(lesions or [pd.DataFrame(columns=["host", "case", "donor"])]),
            skipped=tables["skipped"],
            failures=tables["failures"],
            fills=tables["fills"].drop_duplicates(),
            locations=self.locations,
            provenance=_provenance(self.folders),
            structures=self._structures,
            findings=tables["findings"],
        )


def _provenance(folders: Sequence[StudyFolder]) -> StudyProvenance:
    plans = [plan for folder in folders for plan in folder.plans]
    stored = {
        name: values for folder in folders for name, values in folder.ledger.provenance.items()
    }
    releases = {release for folder in folders for release in releases_of(folder.ledger.out.root)}
    return StudyProvenance(
        version=listed(sorted(releases)) if releases else "of an unrecorded release",
        settings=Settings(**{k: json.loads(v) for k, v in stored[sections.SETTINGS].items()}),
        simulation_versions={**stored[sections.SIMULATION_TOOLS], **stored.get(sections.BET, {})},
        method_versions={
            method: stored.get(method_section(parse_method(method).segmenter), {})
            for method in sorted({method for plan in plans for method in plan.methods})
        },
        dataset_names=tuple(dict.fromkeys(name for plan in plans for name in plan.datasets)),
        n_atlases=len(stored.get(digests.ATLASES, ())),
        atlas_people=frozenset(
            len({atlas.split("_")[0] for atlas in stored[digests.ATLASES] if atlas not in left_out})
            for section, left_out in stored.items()
            if section.startswith(f"{digests.ATLASES} of ")
        ),
        synthetic=any(plan.synthetic for plan in plans),
    )
