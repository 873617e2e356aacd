"""What an output folder remembers: its provenance, and each task's record.

A record is current while the folder's provenance, and the files of the tasks that it needed, are
those that it was made from. So a step that is redone with the same result outdates nothing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from bids_lesionsim import store
from bids_lesionsim.errors import InputError, OutputError, UsageError
from bids_lesionsim.workflow.folder import RunFolder
from bids_lesionsim.workflow.provenance import Provenance, differences
from bids_lesionsim.workflow.tasks import Outcome, Status, Task

# Format 2 only adds to format 1, so both are read alike.
FORMAT_VERSION = 2

Folder = TypeVar("Folder", bound=RunFolder)


@dataclass(frozen=True)
class Record:
    """`provenance` and `needs` hold a digest for each name; `files` a size for each path."""

    status: Status = "missing"
    message: str = "it was started and did not finish"
    facts: Mapping[str, Any] = field(default_factory=dict)
    provenance: Mapping[str, str] = field(default_factory=dict)
    needs: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, int] = field(default_factory=dict)
    algorithm: str = ""
    digest: str = ""

    # Files hold the provenance under the key `terms`.
    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Record":
        return cls(provenance=content.pop("terms"), **content)

    def to_json(self) -> dict[str, Any]:
        content = dict(vars(self))
        return {"terms": content.pop("provenance"), **content}


class Ledger(Generic[Folder]):
    """`implied` holds the sections that earlier formats had the same everywhere, and left out."""

    def __init__(self, out: Folder, implied: Provenance | None = None) -> None:
        self.out, self._implied = out, implied or {}
        self.provenance: dict[str, Mapping[str, str]] = self._stored_provenance()
        self._current: dict[str, Record] = {}

    def _stored_provenance(self) -> dict[str, Mapping[str, str]]:
        """Empty if it is damaged: the tasks' records have enough to check a rerun's against."""
        match _read_or_none(self.out.provenance):
            case {"FormatVersion": int(version)} if version > FORMAT_VERSION:
                raise InputError(
                    f"{self.out.root} has format {version}, and this release reads formats up to "
                    f"{FORMAT_VERSION}. Upgrade bids_lesionsim."
                )
            case {"Terms": dict(provenance)}:
                return provenance | {k: v for k, v in self._implied.items() if k not in provenance}
        return {}

    def adopt(self, tasks: Sequence[Task], also: Provenance, *, overwrite: bool) -> None:
        """Take on the tasks' provenance, in memory. A difference is refused unless `overwrite`."""
        wanted = {name: values for task in tasks for name, values in task.provenance.items()}
        wanted |= also
        stored = self._stored_provenance()
        self.provenance = stored | wanted
        self._current.clear()
        if overwrite:
            return
        if changes := differences(stored, wanted) or self._lost_differences(tasks, stored):
            raise UsageError(
                f"{self.out.root} holds results that were made differently:\n{changes}"
                "Use another output folder, or --overwrite to redo what depends on these."
            )

    def _lost_differences(self, tasks: Iterable[Task], stored: Provenance) -> str:
        """Those in sections that the folder has lost, and that its records have digests of."""
        changed = {
            section
            for task in tasks
            if (lost := task.provenance.keys() - stored.keys())
            and (record := self.stored(task.name))
            for section, digest in self._section_digests(lost).items()
            if record.provenance.get(section, digest) != digest
        }
        return "".join(f"  {section} has changed\n" for section in sorted(changed))

    @contextmanager
    def joining(
        self, tasks: Sequence[Task], also: Provenance, *, overwrite: bool
    ) -> Iterator[None]:
        """Adopt and store the provenance, and keep other jobs out while the block runs."""
        with store.locked(self.out.lock("terms")):
            self.adopt(tasks, also, overwrite=overwrite)
            content = {"FormatVersion": FORMAT_VERSION, "Terms": self.provenance}
            store.write_json(self.out.provenance, content)
            yield

    def names(self, kind: str) -> list[str]:
        """The recorded tasks whose kind matches a pattern."""
        folder = self.out.record(kind).parent
        paths = folder.glob(f"{kind}/**/[!.]*.json")
        return [path.relative_to(folder).as_posix().removesuffix(".json") for path in paths]

    def stored(self, name: str) -> Record | None:
        path = self.out.record(name)
        if not path.exists():
            return None
        # A damaged record still claims the task's files, so that they are made again.
        with suppress(AttributeError, KeyError, TypeError):
            return Record.from_json(_read_or_none(path))
        return Record(message="its record is damaged")

    def current(self, name: str) -> Record | None:
        """The task's record, if the task ended and nothing that it depends on has changed."""
        if name not in self._current:
            record = self.stored(name)
            if not (record and self._holds(record, record.provenance, record.needs)):
                return None
            self._current[name] = record
        return self._current[name]

    def finished(self, task: Task) -> Record | None:
        """As `current`, but read afresh, and judged by what the task depends on now."""
        record = self.stored(task.name)
        if record is None or record.algorithm != task.algorithm:
            return None
        return record if self._holds(record, task.provenance, task.needs) else None

    def succeeded(self, name: str) -> bool:
        return (self.current(name) or Record()).status == "ok"

    def facts(self, name: str) -> Mapping[str, Any]:
        return (self.current(name) or Record()).facts

    def why_missing(self, name: str) -> str:
        record = self.stored(name)
        if record is None:
            return "it has not run"
        if record.status == "missing":
            return record.message
        return "its files are gone, or its settings, inputs or tools have changed since"

    def _holds(self, record: Record, sections: Iterable[str], needs: Iterable[str]) -> bool:
        return (
            record.status != "missing"
            and record.provenance == self._section_digests(sections)
            and record.needs == self._need_digests(needs)
            and all(self._is_intact(self.out.root / f, size) for f, size in record.files.items())
        )

    def _section_digests(self, sections: Iterable[str]) -> dict[str, str]:
        return {section: store.fingerprint(self.provenance.get(section)) for section in sections}

    def _need_digests(self, needs: Iterable[str]) -> dict[str, str]:
        return {name: (self.current(name) or Record()).digest for name in needs}

    @staticmethod
    def _is_intact(path: Path, size: int) -> bool:
        try:
            found = path.stat().st_size
        except FileNotFoundError:
            return False
        # Sidecars and pages may be reformatted; nothing is computed from them.
        if found != size and path.suffix not in (".json", ".html"):
            raise OutputError(
                f"{path} was changed after it was written. Move it away to have it made again."
            )
        return True

    def check_ours(self, task: Task) -> None:
        """Refuse a task that would replace a file which is not as an earlier attempt left it."""
        # Outputs first: another job writes its record before them.
        present = [path for path in task.outputs if path.exists()]
        if record := self.stored(task.name):
            if not record.digest:
                return  # The attempt has not ended, so it has not listed its files.
            sizes = {self.out.root / file: size for file, size in record.files.items()}
            intact = {path for path, size in sizes.items() if self._is_intact(path, size)}
            present = [path for path in present if path not in intact and path.is_file()]
        if present:
            raise OutputError(
                f"{present[0]} is in the way, and bids_lesionsim did not write it. Move it."
            )

    def begin(self, task: Task) -> None:
        """Claim the task's outputs, and clear away an earlier attempt's. Hold its lock."""
        self.check_ours(task)
        earlier = self.stored(task.name) or Record()
        self._write(task, Record(files=earlier.files))
        for path in (*task.outputs, *(self.out.root / file for file in earlier.files)):
            store.remove_partials(path)
            if not path.is_dir():
                path.unlink(missing_ok=True)

    def end(self, task: Task, outcome: Outcome) -> Record:
        files = {str(path.relative_to(self.out.root)): path for path in _files(task.outputs)}
        contents = [store.file_fingerprint(p) for p in files.values() if p.suffix != ".json"]
        record = Record(
            **vars(outcome),
            provenance=self._section_digests(task.provenance),
            needs=self._need_digests(task.needs),
            files={name: path.stat().st_size for name, path in files.items()},
            algorithm=task.algorithm,
            digest=store.fingerprint([outcome.status, contents]),
        )
        self._write(task, record)
        return record

    def withdraw(self, name: str) -> None:
        """Remove the files of a task whose input is gone, so that nothing goes on using them."""
        self._current.pop(name, None)
        for file, size in (self.stored(name) or Record()).files.items():
            if self._is_intact(self.out.root / file, size):
                (self.out.root / file).unlink(missing_ok=True)

    def forget(self, name: str) -> None:
        """Remove a task's files and its record."""
        self.withdraw(name)
        self.out.record(name).unlink(missing_ok=True)

    def _write(self, task: Task, record: Record) -> None:
        self._current.pop(task.name, None)
        # On one line, since Python's indenting encoder would take longer than a short task.
        store.write_json(self.out.record(task.name), record.to_json(), indent=None)


def _read_or_none(path: Path) -> Any:
    with suppress(FileNotFoundError, InputError):
        return store.read_json(path)
    return None


def _files(outputs: Iterable[Path]) -> Iterator[Path]:
    for path in outputs:
        if path.is_dir():
            yield from sorted(file for file in path.glob("[!.]*") if file.is_file())
        elif path.exists():
            yield path
