"""How a checked segmentation is stored, and how its findings are read back."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bids_lesionsim.derivatives.description import write_described
from bids_lesionsim.imaging.volume import Labels
from bids_lesionsim.model.findings import Finding
from bids_lesionsim.workflow.ledger import Record
from bids_lesionsim.workflow.tasks import Outcome

if TYPE_CHECKING:
    from bids_lesionsim.segmenters.apply import Checked


def save_result(result: "Checked[Labels]", path: Path, description: Mapping[str, Any]) -> Outcome:
    """Labels that passed are written. Their findings go into the sidecar and the record."""
    if result.failure:
        return Outcome(result.status, result.failure)
    warnings = [finding.message for finding in result.findings]
    found = {
        "Warnings": warnings or None,
        "Acquisition": result.acquisition and result.acquisition.to_json(),
    }
    write_described(path, result.require(), {**description, **found})
    return Outcome(facts={"findings": [asdict(finding) for finding in result.findings]})


def findings_of(record: Record) -> list[Finding]:
    return [Finding.from_json(finding) for finding in record.facts.get("findings", ())]
