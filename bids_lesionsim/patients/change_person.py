"""One person's visits, from their files to the rows of change.tsv and a page."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path

from bids_lesionsim.anatomy.structures import ALL_STRUCTURES
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.zero_level import with_true_zero
from bids_lesionsim.inputs.visits import Series
from bids_lesionsim.longitudinal import estimate
from bids_lesionsim.longitudinal.compartments import MEASURES, MEMBERS
from bids_lesionsim.longitudinal.estimate import Changes, PairChange
from bids_lesionsim.longitudinal.results import DAYS_A_YEAR, Change
from bids_lesionsim.longitudinal.visit import PreparedVisit, Visit, prepare
from bids_lesionsim.model.findings import Finding, failure_among
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas, Scan
from bids_lesionsim.patients.processing import LoadedScan, route_versions
from bids_lesionsim.report.change_page import write_change_page
from bids_lesionsim.segmenters.apply import apply_method
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.tsv import Row
from bids_lesionsim.workflow.workspace import Workspace

_DIGITS = 3
_NOT_MEASURED = PairChange({}, [], same_protocol=True)


@dataclass(frozen=True)
class _CheckedVisit:
    """`prepared` is None if the scan, or its segmentation, failed."""

    name: str
    prepared: PreparedVisit | None
    findings: Sequence[Finding]

    def objections(self, measure: str) -> list[str]:
        """Why this visit gives no figure for a structure or a sum."""
        if failure := failure_among(self.findings):
            return [f"{self.name}: {failure}"]
        parts = {measure, *MEMBERS[measure]}
        return [
            f"{self.name}: {finding.message}"
            for finding in self.findings
            if finding.severity != "doubt" and parts.intersection(finding.structures)
        ]

    def doubts(self) -> list[str]:
        return [f"{self.name}: {f.message}" for f in self.findings if f.severity == "doubt"]


def versions() -> Mapping[str, str]:
    return {"change": str(estimate.ALGORITHM), **Fusion().versions(), **route_versions("mask")}


def measure_person(
    series: Series, atlases: Sequence[Atlas], page: Path, workspace: Workspace
) -> list[Change]:
    """What cannot be measured has rows too, with the reason."""
    spare_cores = workspace.other_cores + workspace.threads - 1
    one_core = replace(workspace, threads=1, other_cores=spare_cores)
    with ThreadPoolExecutor(workspace.threads) as pool:
        visits = list(
            pool.map(partial(_checked, atlases=atlases, workspace=one_core), series.scans)
        )
    usable = [visit.prepared for visit in visits if visit.prepared]
    changes, unmeasured = None, _NOT_MEASURED
    try:
        changes = Changes(usable) if len(usable) > 1 else None
    except InputError as error:
        unmeasured = replace(unmeasured, warnings=[str(error)])

    rows: list[Change] = []
    for (first, start), (second, end) in combinations(zip(visits, series.days, strict=True), 2):
        pair = unmeasured
        if changes and first.prepared and second.prepared:
            pair = changes.between(first.name, second.name)
        days = None if start is None or end is None else round(end - start, _DIGITS)
        rows += _rows(series.person, first, second, days, pair)
    write_change_page(page, rows, changes, [visit.name for visit in usable])
    return rows


def table_row(change: Change) -> Row:
    days = int(change.days) if change.days is not None and change.days % 1 == 0 else change.days
    return {**vars(change), "days": days, "warnings": " ".join(change.warnings) or None}


def _checked(scan: Scan, atlases: Sequence[Atlas], workspace: Workspace) -> _CheckedVisit:
    loaded = LoadedScan.read(scan, with_mask=True)
    result = apply_method(
        parse_method("fusion+mask" if loaded.lesions else "fusion"),
        Fusion(),
        loaded.t1w,
        atlases_of_others(scan, atlases),
        workspace,
        lesions=loaded.lesions,
        quality=loaded.quality,
        structures=ALL_STRUCTURES,
    )
    if result.failure:
        return _CheckedVisit(scan.name, None, result.findings)
    findings = list(result.findings)
    if loaded.quality.cut_faces:
        findings.append(Finding("cut", "The scan does not hold the whole brain.", ("Brain",)))
    lesions = loaded.lesions or result.found_lesions
    t1w = with_true_zero(loaded.t1w, loaded.lesions)
    visit = Visit(scan.name, t1w, loaded.brain, result.require(), lesions)
    return _CheckedVisit(scan.name, prepare(visit), findings)


def _rows(
    person: str, first: _CheckedVisit, second: _CheckedVisit, days: float | None, pair: PairChange
) -> Iterator[Change]:
    for measure in MEASURES:
        reasons = [*first.objections(measure), *second.objections(measure)]
        found = None if reasons else pair.estimates.get(measure)
        if pair.estimates and not (found or reasons):
            reasons = ["`fusion` did not label it."]
        yield Change(
            person,
            first.name,
            second.name,
            days,
            measure,
            round(found.change_pct, _DIGITS) if found else None,
            round(found.change_pct * DAYS_A_YEAR / days, _DIGITS) if found and days else None,
            round(found.error_pct, _DIGITS) if found else None,
            [*reasons, *pair.warnings, *first.doubts(), *second.doubts()],
            pair.same_protocol,
        )
