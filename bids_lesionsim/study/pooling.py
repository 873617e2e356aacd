"""An output folder as the group level sees it: is it whole, and can it be pooled with others?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import IncompleteRunError, InputError, MissingInputError, UsageError
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.study import sections, task_names
from bids_lesionsim.study.plan import Plan, Source, applied, planned_cases, read_plans
from bids_lesionsim.workflow.ledger import Ledger
from bids_lesionsim.workflow.provenance import differences
from bids_lesionsim.workflow.runner import list_missing


@dataclass(frozen=True)
class StudyFolder:
    ledger: Ledger[OutputFolder]
    plans: Sequence[Plan]
    hosts: Mapping[str, Source]
    donors: Mapping[str, Source]

    @classmethod
    def open(cls, root: Path | str) -> "StudyFolder":
        out = OutputFolder(Path(root).resolve())
        ledger, plans = sections.study_ledger(out), read_plans(out)
        if not plans:
            raise MissingInputError(f"{root} holds no study. Run the participant level first.")
        if sections.SETTINGS not in ledger.provenance:
            raise InputError(
                f"{out.provenance} is damaged or missing. Run the participant level again with "
                "the same options: it is written anew, and finished work is kept."
            )
        hosts = {name: host for plan in plans for name, host in plan.hosts.items()}
        donors = {label: donor for plan in plans for label, donor in plan.donors.items()}
        return cls(ledger, plans, hosts, donors)

    def missing(self) -> dict[str, str]:
        """The planned tasks that have no current record, each with the reason."""
        names: list[str] = []
        for host, case, methods in planned_cases(self.plans):
            names += task_names.brain_task(host), task_names.case_task(host, case.label)
            if self.hosts[host].has_labels:
                names.append(task_names.labels_task(host, case))
            for method in methods:
                name = applied(parse_method(method), case).name
                names.append(task_names.segment_task(host, case.label, name))
        return {n: self.ledger.why_missing(n) for n in names if not self.ledger.current(n)}


def check_comparable(folders: Sequence[StudyFolder]) -> None:
    seen: dict[str, Mapping[str, str]] = {}
    for folder in folders:
        shared = sections.study_wide(folder.ledger.provenance)
        if changes := differences(seen, shared):
            raise UsageError(
                f"{folder.ledger.out.root} was not made like the folders before it:\n{changes}"
                "Their results cannot be pooled. Run the group level on each alone."
            )
        seen |= shared
    scans = Counter((h.dataset, name) for folder in folders for name, h in folder.hosts.items())
    if twice := [name for (_, name), count in scans.items() if count > 1]:
        raise UsageError(
            f"{twice[0]} of one dataset is in two of these folders, and would count twice. "
            "Add methods and donors to one folder; --also is for other hosts."
        )


def check_complete(folder: StudyFolder) -> None:
    if missing := folder.missing():
        raise IncompleteRunError(
            f"{folder.ledger.out.root} is incomplete. {list_missing(missing)}"
            "Run the participant level again, or pass --allow-incomplete. To give up a run, "
            f"remove its plan from {folder.ledger.out.plans}."
        )
