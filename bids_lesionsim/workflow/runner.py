"""Runs tasks in parallel, each under its lock, and records how each ended.

Tasks are threads: the hot loops drop the GIL, outside tools are processes anyway, and no
worker outlives a killed run.
"""

import heapq
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from threading import Event
from typing import Any

from threadpoolctl import threadpool_limits

from bids_lesionsim import external, store
from bids_lesionsim.errors import LesionSimError, machine_trouble
from bids_lesionsim.workflow.ledger import Ledger, Record
from bids_lesionsim.workflow.progress import progress
from bids_lesionsim.workflow.resources import Resources
from bids_lesionsim.workflow.tasks import FAILURES, Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace

_Attempt = Future[tuple[Record, float] | None]
_MOST_LISTED = 20


@dataclass(frozen=True)
class Runner:
    ledger: Ledger[Any]
    resources: Resources
    retry_failed: bool = False
    _stopping: Event = field(default_factory=Event, init=False)

    def done(self, tasks: Sequence[Task]) -> dict[str, Record]:
        """The records of the tasks that need no work. A task comes after those that it needs."""
        records: dict[str, Record] = {}
        pending: set[str] = set()
        for task in tasks:
            if pending.isdisjoint(task.needs) and (record := self._reusable(task)):
                records[task.name] = record
            else:
                self.ledger.check_ours(task)
                pending.add(task.name)
        return records

    def run(self, tasks: Sequence[Task], title: str) -> dict[str, Record]:
        """Do what is not done, earlier tasks first, and return every task's record."""
        records = self.done(tasks)
        pending = [task for task in tasks if task.name not in records]
        order = {task.name: position for position, task in enumerate(pending)}
        graph = TopologicalSorter({t.name: order.keys() & t.needs for t in pending})
        graph.prepare()
        # A task that another job holds goes to the back, and is waited for only then.
        ready: list[tuple[bool, int]] = []
        running: dict[_Attempt, Task] = {}
        workers = self.resources.workers
        with (
            threadpool_limits(1),
            ThreadPoolExecutor(workers) as pool,
            progress(title, pending, workers) as ended,
        ):
            try:
                while graph.is_active():
                    for name in graph.get_ready():
                        heapq.heappush(ready, (False, order[name]))
                    while ready and len(running) < workers:
                        was_busy, position = heapq.heappop(ready)
                        task = pending[position]
                        running[pool.submit(self._attempt, task, patient=was_busy)] = task
                    for attempt in wait(running, return_when=FIRST_COMPLETED).done:
                        task = running.pop(attempt)
                        if (result := attempt.result()) is None:
                            heapq.heappush(ready, (True, order[task.name]))
                        else:
                            records[task.name] = result[0]
                            ended(task, *result)
                            graph.done(task.name)
            except BaseException:
                self._stopping.set()
                _stop(running)
                raise
        return records

    def _reusable(self, task: Task) -> Record | None:
        record = self.ledger.finished(task)
        return None if record and self.retry_failed and record.status in FAILURES else record

    def _attempt(self, task: Task, *, patient: bool) -> tuple[Record, float] | None:
        """The task's record and how long it took, or None if another job is doing it."""
        with store.locked(self.ledger.out.lock(task.name), wait=False) as held:
            if held:
                start = time.monotonic()
                return self._reusable(task) or self._perform(task), time.monotonic() - start
        # Polling, since a thread that blocks on a lock cannot be stopped by Ctrl-C.
        time.sleep(0.5 * patient)
        return None

    def _perform(self, task: Task) -> Record:
        needs = {name: self.ledger.current(name) for name in task.needs}
        for name, record in needs.items():
            if record is None:
                return Record(message=f"it needs {name}, which is missing")
        self.ledger.begin(task)
        for record in needs.values():
            if record and record.status != "ok":
                return self.ledger.end(task, Outcome(record.status, record.message))
        return self.ledger.end(task, self._work(task))

    def _work(self, task: Task) -> Outcome:
        out, resources = self.ledger.out, self.resources
        # Named after the task, so that the next attempt clears what a killed one left.
        scratch = resources.work_dir / f"task-{store.fingerprint([str(out.root), task.name])}"
        log = out.log(task.name)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        log.parent.mkdir(parents=True, exist_ok=True)
        log.unlink(missing_ok=True)
        workspace = Workspace(
            scratch,
            resources.cache,
            log,
            resources.threads,
            resources.time_limit_s,
            other_cores=resources.nprocs - resources.threads,
            stopping=self._stopping,
        )
        try:
            return task.work(workspace)
        except LesionSimError as error:
            return Outcome("missing", str(error))
        except (OSError, MemoryError) as error:
            return Outcome("missing", machine_trouble(error))
        except Exception as error:
            return Outcome("missing", workspace.log_error(error))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def incomplete(records: Mapping[str, Record]) -> str:
    """What to tell the user if tasks are missing; empty if none is."""
    missing = {name: r.message for name, r in records.items() if r.status == "missing"}
    return f"{list_missing(missing)}The next run does them.\n" if missing else ""


def list_missing(reasons: Mapping[str, str]) -> str:
    lines = [f"  {name}: {reason}\n" for name, reason in reasons.items()]
    more = "  ...\n" if len(lines) > _MOST_LISTED else ""
    return f"Missing tasks ({len(lines)}):\n{''.join(lines[:_MOST_LISTED])}{more}"


def _stop(running: Iterable[_Attempt]) -> None:
    """End the outside programs of tasks that are still running, and any that they start next."""
    while wait(running, timeout=0.05).not_done:
        external.stop_all()
