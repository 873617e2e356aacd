"""What the tables and the QC pages say of a case itself."""

from collections.abc import Iterable, Iterator

from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.model.cases import Case
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.study.outcomes import findings_of
from bids_lesionsim.study.plan import applied
from bids_lesionsim.study.task_names import (
    case_task,
    segment_task,
)
from bids_lesionsim.workflow.ledger import Ledger, Record

FINDING_COLUMNS = ["host", "case", "method", "message"]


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
        # Release 0.2.0 carried no drawn masks into its hosts.
        "drawn_ml": facts.get("drawn_ml", None if case.has_mask else 0.0),
        "n_lesions": facts.get("n_lesions", 0),
        "t1w": str(out.image(host, case.label).relative_to(out.root)),
        "mask": str(out.lesion_mask(host, case.label).relative_to(out.root))
        if case.has_mask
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
