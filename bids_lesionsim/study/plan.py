"""What runs have set out to make. The group level holds the folder to all of their plans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from bids_lesionsim import store
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.model.cases import Case
from bids_lesionsim.segmenters.methods import Method, parse_method


@dataclass(frozen=True)
class Source:
    """What the group level needs to know of a host or a donor, with its dataset gone."""

    dataset: str
    person: str
    traits: Mapping[str, str]
    has_labels: bool = False


@dataclass(frozen=True)
class Plan:
    """Every method on every case of every host."""

    hosts: Mapping[str, Source]
    donors: Mapping[str, Source]
    cases: Sequence[Case]
    methods: Sequence[str]
    datasets: Sequence[str]
    synthetic: bool

    def save(self, out: OutputFolder) -> None:
        content = asdict(self)
        path = out.plans / f"{store.fingerprint(content)}.json"
        store.write_json(path, {"started": datetime.now(UTC).isoformat(), "plan": content})


def read_plans(out: OutputFolder) -> list[Plan]:
    """The oldest first."""
    stored = sorted(map(store.read_json, out.plans.glob("[!.]*.json")), key=lambda s: s["started"])
    return [
        Plan(
            **{
                **plan,
                "hosts": {name: Source(**host) for name, host in plan["hosts"].items()},
                "donors": {label: Source(**donor) for label, donor in plan["donors"].items()},
                "cases": [Case(**case) for case in plan["cases"]],
            }
        )
        for plan in (entry["plan"] for entry in stored)
    ]


def planned_cases(plans: Sequence[Plan]) -> Iterator[tuple[str, Case, list[str]]]:
    """Each host's cases, with the methods that any plan wants on them, in a fixed order."""
    methods: dict[tuple[str, Case], set[str]] = {}
    for plan in plans:
        for host in plan.hosts:
            for case in plan.cases:
                methods.setdefault((host, case), set()).update(plan.methods)
    for host, case in sorted(methods, key=lambda pair: (pair[0], pair[1].label)):
        yield host, case, sorted(methods[host, case])


def applied(method: Method, case: Case) -> Method:
    """With no mask to be given, a remedy is its plain segmenter."""
    return method if case.has_mask else parse_method(method.segmenter)
