"""A task is the unit of work that is locked, recorded and resumed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from bids_lesionsim.errors import UsageError
from bids_lesionsim.workflow.provenance import Provenance
from bids_lesionsim.workflow.workspace import Workspace

# `failed` and `timeout` are a segmenter's own; `skipped` means that there was nothing to make.
Status = Literal["ok", "skipped", "failed", "timeout", "missing"]
FAILURES = ("failed", "timeout")


@dataclass(frozen=True)
class Outcome:
    """`facts` are kept with the record, for the group level."""

    status: Status = "ok"
    message: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """`name` is `<kind>/<host or donor>/...`, and `needs` are other tasks' names.

    `outputs` are the files that `work` may write, and the folders that it fills. Changed
    `provenance` needs the user's consent; a quick task names its `algorithm` and is done again.
    """

    name: str
    work: Callable[[Workspace], Outcome]
    outputs: tuple[Path, ...] = ()
    needs: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=dict)
    algorithm: str = ""

    @property
    def kind(self) -> str:
        return self.name.partition("/")[0]


@dataclass(frozen=True)
class Shard:
    """Part `index` of `count`, numbered from 1."""

    index: int
    count: int

    def __post_init__(self) -> None:
        if not 1 <= self.index <= self.count:
            raise UsageError(f"There is no shard {self.index}/{self.count}: they start at 1/N.")

    def of(self, tasks: Iterable[Task]) -> list[Task]:
        """Dealt in turn from the sorted names, so that each shard gets its part of each kind."""
        return sorted(tasks, key=lambda task: task.name)[self.index - 1 :: self.count]


def with_needs(wanted: Iterable[Task], among: Iterable[Task]) -> list[Task]:
    """Those of `among` that are wanted, or that a wanted task needs, in their order."""
    by_name = {task.name: task for task in among}
    kept: set[str] = set()
    pending = [task.name for task in wanted]
    while pending:
        name = pending.pop()
        if name in by_name and name not in kept:
            kept.add(name)
            pending.extend(by_name[name].needs)
    return [task for name, task in by_name.items() if name in kept]
