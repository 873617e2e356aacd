"""The tasks that look at finished work: scores and QC pages. They need no input dataset."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import pandas as pd

from bids_lesionsim.analysis import metrics
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.io import read_labels, read_mask
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.model.findings import named_in
from bids_lesionsim.report.qc import write_qc_page
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.study.outcomes import findings_of
from bids_lesionsim.study.plan import Plan, applied, planned_cases
from bids_lesionsim.study.task_names import (
    brain_task,
    case_task,
    labels_task,
    score_task,
    segment_task,
)
from bids_lesionsim.version import __version__
from bids_lesionsim.workflow.ledger import Ledger, Record
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace

FINDING_COLUMNS = ["host", "case", "method", "message"]


def scoring_tasks(
    ledger: Ledger[OutputFolder], plans: Sequence[Plan], hosts: Iterable[str]
) -> list[Task]:
    """For these hosts' subjects, whose pages show the work of every run."""
    wanted = set(map(ledger.out.qc_page, hosts))
    planned = [entry for entry in planned_cases(plans) if ledger.out.qc_page(entry[0]) in wanted]
    scores = {
        task.name: task
        for host, case, methods in planned
        for method in methods
        for task in _score_task(ledger, host, case, method)
    }
    subjects = groupby(planned, key=lambda entry: ledger.out.qc_page(entry[0]))
    pages = [task for page, cases in subjects for task in _page_task(ledger, page, list(cases))]
    return [*scores.values(), *pages]


def _score_task(ledger: Ledger[OutputFolder], host: str, case: Case, name: str) -> Iterator[Task]:
    out, method = ledger.out, applied(parse_method(name), case)
    own = segment_task(host, case.label, method.name)
    if not ledger.succeeded(own):
        return
    baseline = segment_task(host, HEALTHY.label, method.segmenter)
    files = {
        own: out.segmentation(host, case.label, method.name),
        baseline: out.segmentation(host, HEALTHY.label, method.segmenter),
        labels_task(host): out.manual_labels(host),
    }
    found = {task: path for task, path in files.items() if ledger.succeeded(task)}

    def work(_: Workspace) -> Outcome:
        labels = {task: read_labels(path) for task, path in found.items()}
        lesions = read_mask(out.lesion_mask(host, case.label)) if case.donor else None
        truth = labels.get(labels_task(host))
        findings = (
            f for task in (own, baseline) for f in findings_of(ledger.current(task) or Record())
        )
        rows = metrics.score(
            labels[own], labels.get(baseline), truth, lesions, named_in(findings, "cut")
        )
        return Outcome(facts={"rows": rows})

    yield Task(
        name=score_task(host, case.label, method.name),
        work=work,
        needs=(*found, case_task(host, case.label)),
        algorithm=str(metrics.ALGORITHM),
    )


def _page_task(
    ledger: Ledger[OutputFolder], page: Path, planned: Sequence[tuple[str, Case, list[str]]]
) -> Iterator[Task]:
    made = [
        (host, case, methods)
        for host, case, methods in planned
        if ledger.succeeded(case_task(host, case.label)) and ledger.succeeded(brain_task(host))
    ]
    if not made:
        return
    shown = {
        task
        for host, case, methods in made
        for task in (
            brain_task(host),
            labels_task(host),
            case_task(host, case.label),
            *(segment_task(host, case.label, method) for method in methods),
        )
        if ledger.succeeded(task)
    }
    cases = pd.DataFrame([case_row(ledger, host, case) for host, case, _ in made])
    methods = sorted({method for _, _, methods in made for method in methods})
    findings = pd.DataFrame(
        [row for entry in made for row in finding_rows(ledger, *entry)], columns=FINDING_COLUMNS
    )
    yield Task(
        name=f"qc/{page.stem}",
        work=partial(_write_page, ledger, cases, methods, findings),
        outputs=(page,),
        needs=tuple(sorted(shown)),
        algorithm=__version__,
    )


def _write_page(
    ledger: Ledger[OutputFolder],
    cases: pd.DataFrame,
    methods: list[str],
    findings: pd.DataFrame,
    _: Workspace,
) -> Outcome:
    write_qc_page(ledger.out, cases, methods, findings=findings)
    return Outcome()


def case_row(ledger: Ledger[OutputFolder], host: str, case: Case) -> dict[str, object]:
    """What cases.tsv says of a case itself."""
    out, facts = ledger.out, ledger.facts(case_task(host, case.label))
    return {
        "host": host,
        "case": case.label,
        "kind": case.kind,
        "donor": case.donor,
        "dose_ml": case.dose_ml,
        "load_ml": facts.get("load_ml", 0.0),
        "n_lesions": facts.get("n_lesions", 0),
        "t1w": str(out.image(host, case.label).relative_to(out.root)),
        "mask": str(out.lesion_mask(host, case.label).relative_to(out.root))
        if case.donor
        else None,
    }


def finding_rows(
    ledger: Ledger[OutputFolder], host: str, case: Case, methods: Iterable[str]
) -> Iterator[dict[str, str]]:
    """The doubts about a case's results that were kept."""
    for name in methods:
        task = segment_task(host, case.label, applied(parse_method(name), case).name)
        for finding in findings_of(ledger.current(task) or Record()):
            yield {"host": host, "case": case.label, "method": name, "message": finding.message}
