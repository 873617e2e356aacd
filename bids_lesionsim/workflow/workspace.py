"""What one task may use of the machine."""

import traceback
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event


@dataclass(frozen=True)
class Workspace:
    """`scratch` is the task's own empty folder, removed afterwards; `log` is kept.

    `cache` is shared between tasks and runs: lock what you build there, and never put anything
    of a host in it. Built-in results do not depend on `threads`. Work that every task waits
    for may also take the `other_cores` of the run, and should give up once `stopping` is set.
    """

    scratch: Path
    cache: Path
    log: Path
    threads: int = 1
    time_limit_s: float | None = None
    other_cores: int = 0
    stopping: Event = field(default_factory=Event, compare=False)

    def log_error(self, error: BaseException) -> str:
        """Keep an unexpected error's traceback, and return a message that points to it."""
        with self.log.open("a") as file:
            traceback.print_exception(error, file=file)
        return f"{error!r}. See {self.log}."
