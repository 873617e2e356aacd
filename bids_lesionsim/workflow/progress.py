"""Tells the user how far a run is: a bar in a terminal, a line for each task in a log."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from statistics import fmean

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from bids_lesionsim.workflow.ledger import Record
from bids_lesionsim.workflow.tasks import Task


def say(text: str) -> None:
    Console(stderr=True, soft_wrap=True).out(text, highlight=False)


class TimeLeft:
    """Kinds of task differ a thousandfold in length, so each is timed apart."""

    def __init__(self, tasks: Sequence[Task], workers: int) -> None:
        self._remaining = Counter(task.kind for task in tasks)
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._workers = workers

    def after(self, task: Task, seconds: float) -> timedelta:
        self._remaining[task.kind] -= 1
        self._seconds[task.kind].append(seconds)
        means = {kind: fmean(times[-50:]) for kind, times in self._seconds.items()}
        unseen = max(means.values())
        work = sum(count * means.get(kind, unseen) for kind, count in self._remaining.items())
        return timedelta(seconds=round(work / self._workers))


@contextmanager
def progress(
    title: str, tasks: Sequence[Task], workers: int
) -> Iterator[Callable[[Task, Record, float], None]]:
    """Yields the function to call when a task has ended."""
    console = Console(stderr=True, soft_wrap=True)
    time_left = TimeLeft(tasks, workers)
    columns = TextColumn(title), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, disable=not (console.is_terminal and tasks)) as bar:
        row = bar.add_task("", total=len(tasks))

        def ended(task: Task, record: Record, seconds: float) -> None:
            left = f"about {time_left.after(task, seconds)} left"
            bar.update(row, advance=1, description=left)
            count = f"[{bar.tasks[0].completed:.0f}/{len(tasks)}]"
            if record.status != "ok":
                text = f"{count} {task.name} {record.status}: {record.message}"
                console.out(text, highlight=False)
            elif not console.is_terminal and task.kind != "score":
                console.out(f"{count} {task.name} took {seconds:.1f} s; {left}", highlight=False)

        yield ended
