"""The tasks that score finished segmentations. They need no input dataset."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path

from bids_lesionsim.analysis import metrics
from bids_lesionsim.analysis.regions import region_of, regions_of
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask
from bids_lesionsim.model.cases import ATROPHY, Case
from bids_lesionsim.model.findings import named_in
from bids_lesionsim.segmenters.methods import Method, parse_method
from bids_lesionsim.study.outcomes import findings_of
from bids_lesionsim.study.plan import Plan, applied, planned_cases
from bids_lesionsim.study.qc_tasks import page_task
from bids_lesionsim.study.sections import STRUCTURES, of_kept_labels, structures_in
from bids_lesionsim.study.task_names import (
    case_task,
    labels_task,
    score_task,
    segment_task,
)
from bids_lesionsim.workflow.ledger import Ledger, Record
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace

_FILES_KEPT = 32


def scoring_tasks(
    ledger: Ledger[OutputFolder], plans: Sequence[Plan], hosts: Iterable[str]
) -> list[Task]:
    """For these hosts' subjects, whose pages show the work of every run."""
    wanted = set(map(ledger.out.qc_page, hosts))
    planned = [entry for entry in planned_cases(plans) if ledger.out.qc_page(entry[0]) in wanted]
    scorer = _Scorer(ledger, structures_in(ledger.provenance))
    scores = {
        task.name: task
        for host, case, methods in planned
        for method in methods
        for task in scorer.tasks(host, case, applied(parse_method(method), case))
    }
    subjects = groupby(planned, key=lambda entry: ledger.out.qc_page(entry[0]))
    pages = [task for page, cases in subjects for task in page_task(ledger, page, list(cases))]
    return [*scores.values(), *pages]


class _Scorer:
    def __init__(self, ledger: Ledger[OutputFolder], structures: Sequence[Structure]) -> None:
        self._ledger, self._out, self._structures = ledger, ledger.out, structures
        # Tasks come host by host and case by case, so the latest few files serve most of them.
        self._regions = lru_cache(_FILES_KEPT)(
            lambda path: regions_of(read_labels(path), structures)
        )
        self._lesions = lru_cache(_FILES_KEPT)(lambda path: region_of(read_mask(path)))

    def tasks(self, host: str, case: Case, method: Method) -> Iterator[Task]:
        out, ledger, base = self._out, self._ledger, case.baseline
        if not ledger.succeeded(own := segment_task(host, case.label, method.name)):
            return
        inputs = (
            (own, out.segmentation(host, case.label, method.name)),
            (
                segment_task(host, base.label, method.segmenter),
                out.segmentation(host, base.label, method.segmenter),
            ),
            (labels_task(host, case), out.manual_labels(host, case)),
            (labels_task(host, base), out.manual_labels(host, base)),
        )
        found = [task for task, _ in inputs if ledger.succeeded(task)]
        files = [path if task in found else None for task, path in inputs]
        yield Task(
            name=score_task(host, case.label, method.name),
            work=partial(self._score, host, case, found, files),
            needs=(*dict.fromkeys(found), case_task(host, case.label)),
            provenance=of_kept_labels(self._structures),
            algorithm=str(metrics.ALGORITHM),
        )

    def _score(
        self, host: str, case: Case, needs: list[str], files: list[Path | None], _: Workspace
    ) -> Outcome:
        records = [self._ledger.current(task) or Record() for task in needs]
        unmeasured = named_in((f for record in records for f in findings_of(record)), "cut")
        if STRUCTURES not in records[0].provenance:
            # Made before other structures were asked for, so it kept none of their labels.
            unmeasured |= {each.name for each in self._structures if each not in PAPER_STRUCTURES}
        found, baseline, truth, baseline_truth = (
            {k: v for k, v in self._regions(path).items() if k not in unmeasured} if path else None
            for path in files
        )
        rows = metrics.score_regions(
            found or {},
            baseline,
            truth,
            baseline_truth=baseline_truth,
            lesions=self._lesions(self._out.lesion_mask(host, case.label))
            if case.has_mask
            else None,
            true_change_pct=read_image(self._out.true_change(host)) if case == ATROPHY else None,
            structures=self._structures,
        )
        return Outcome(facts={"rows": rows})
