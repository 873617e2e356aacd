"""The tasks that write each subject's QC page."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.report.qc import write_qc_page
from bids_lesionsim.study.case_rows import FINDING_COLUMNS, case_row, finding_rows
from bids_lesionsim.study.sections import structures_in
from bids_lesionsim.study.task_names import (
    brain_task,
    case_task,
    labels_task,
    segment_task,
)
from bids_lesionsim.version import __version__
from bids_lesionsim.workflow.ledger import Ledger
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace


def page_task(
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
            labels_task(host, HEALTHY),
            case_task(host, case.label),
            *(segment_task(host, case.label, method) for method in methods),
        )
        if ledger.succeeded(task)
    }
    cases = pd.DataFrame(
        [case_row(ledger, host, case) | {"methods": own} for host, case, own in made]
    )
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
    write_qc_page(ledger.out, cases, methods, structures_in(ledger.provenance), findings)
    return Outcome()
