"""Where the records, locks, logs and scratch files of a folder's tasks are kept."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def log(self, task: str) -> Path:
        return self.logs / f"{task}.log"

    @property
    def records(self) -> Path:
        return self.root / "records"

    @property
    def provenance(self) -> Path:
        return self.records / "terms.json"

    @property
    def is_claimed(self) -> bool:
        """Whether a run has worked here, even if its provenance has been lost since."""
        return self.provenance.exists() or (self.records / "tasks").is_dir()

    def record(self, task: str) -> Path:
        return self.records / "tasks" / f"{task}.json"

    def lock(self, task: str) -> Path:
        return self.records / "locks" / task

    @property
    def work(self) -> Path:
        return self.root / "work"
