"""The rerun rules, on tasks that only write small text files."""

import errno
import threading
from collections import Counter

import pytest

from bids_lesionsim import store
from bids_lesionsim.derivatives.description import check_unclaimed
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import InputError, OutputError, ToolInterruptedError, UsageError
from bids_lesionsim.workflow.ledger import Ledger
from bids_lesionsim.workflow.progress import TimeLeft
from bids_lesionsim.workflow.resources import Resources, available_cores
from bids_lesionsim.workflow.runner import Runner
from bids_lesionsim.workflow.tasks import Outcome, Shard, Task, with_needs


class Bench:
    def __init__(self, root):
        self.out = OutputFolder(root)
        self.calls = Counter()

    def task(self, name, text="same", *, needs=(), setting="1", outcome=Outcome(), error=None):  # noqa: B008
        path = self.out.root / "files" / f"{name}.txt"

        def work(workspace):
            self.calls[name] += 1
            assert list(workspace.scratch.iterdir()) == []
            if error:
                raise error
            if outcome.status == "ok":
                store.write_text(path, text)
            return outcome

        provenance = {f"step {name}": {"setting": setting}}
        return Task(name=name, work=work, outputs=(path,), needs=needs, provenance=provenance)

    def run(self, *tasks, overwrite=False, retry_failed=False):
        ledger = Ledger(self.out)
        check_unclaimed(self.out)
        with ledger.joining(tasks, {}, overwrite=overwrite):
            pass
        runner = Runner(ledger, Resources.of(self.out.work, 2), retry_failed)
        return {name: record.status for name, record in runner.run(tasks, "Test").items()}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "out")


def test_a_rerun_does_only_what_is_new(bench):
    bench.run(bench.task("a"))
    assert bench.run(bench.task("a"), bench.task("b", needs=("a",))) == {"a": "ok", "b": "ok"}
    assert bench.calls == {"a": 1, "b": 1}


def test_other_settings_are_refused_by_name(bench):
    bench.run(bench.task("a"))
    with pytest.raises(UsageError, match="step a: setting was 1, and is now 2"):
        bench.run(bench.task("a", setting="2"))
    assert Ledger(bench.out).succeeded("a")


@pytest.mark.parametrize(("text", "times"), [("same", 1), ("different", 2)])
def test_overwriting_redoes_later_steps_only_if_their_input_changed(bench, text, times):
    later = bench.task("b", needs=("a",))
    bench.run(bench.task("a"), later)
    bench.run(bench.task("a", text, setting="2"), later, overwrite=True)
    assert bench.calls == {"a": 2, "b": times}


def test_a_result_left_behind_by_an_overwrite_is_not_current(bench):
    bench.run(bench.task("a"), bench.task("b", needs=("a",)))
    bench.run(bench.task("a", "different", setting="2"), overwrite=True)
    assert Ledger(bench.out).current("b") is None


def test_a_failure_is_kept_until_a_retry_is_asked_for(bench):
    bench.run(bench.task("a", outcome=Outcome("failed", "no")))
    assert bench.run(bench.task("a")) == {"a": "failed"}
    assert bench.run(bench.task("a"), retry_failed=True) == {"a": "ok"}


@pytest.mark.parametrize(
    "error", [ToolInterruptedError("signal"), OSError(errno.ENOSPC, "full"), ValueError("bug")]
)
def test_trouble_is_missing_and_the_next_run_does_it(bench, error):
    later, other = bench.task("b", needs=("a",)), bench.task("c")
    first = bench.run(bench.task("a", error=error), later, other)
    assert first == {"a": "missing", "b": "missing", "c": "ok"}
    assert set(bench.run(bench.task("a"), later, other).values()) == {"ok"}


def test_what_needs_a_skipped_task_is_skipped(bench):
    statuses = bench.run(bench.task("a", outcome=Outcome("skipped")), bench.task("b", needs=("a",)))
    assert statuses["b"] == "skipped"
    assert "b" not in bench.calls


def test_a_deleted_output_is_made_again_and_an_edited_one_is_kept(bench):
    task = bench.task("a")
    bench.run(task)
    task.outputs[0].unlink()
    bench.run(task)
    assert bench.calls["a"] == 2
    task.outputs[0].write_text("corrected by the user")
    for again in (task, bench.task("a", setting="2")):
        with pytest.raises(OutputError, match="was changed"):
            bench.run(again, overwrite=True)
    assert task.outputs[0].read_text() == "corrected by the user"


def test_a_file_that_we_did_not_write_is_never_replaced(bench):
    task = bench.task("a")
    store.write_text(task.outputs[0], "the user's")
    with pytest.raises(OutputError, match="did not write it"):
        bench.run(task, overwrite=True)
    assert task.outputs[0].read_text() == "the user's"


def test_a_retry_keeps_what_the_user_put_in_a_failures_place(bench):
    bench.run(bench.task("a", outcome=Outcome("failed", "no")))
    task = bench.task("a")
    store.write_text(task.outputs[0], "made by hand")
    with pytest.raises(OutputError, match="did not write it"):
        bench.run(task, retry_failed=True)
    assert task.outputs[0].read_text() == "made by hand"


def test_another_programs_folder_is_refused(bench):
    store.write_text(bench.out.root / "dataset_description.json", "{}")
    with pytest.raises(OutputError, match=r"dataset_description\.json"):
        bench.run(bench.task("a"), overwrite=True)


def test_a_later_format_is_refused(bench):
    store.write_json(bench.out.provenance, {"FormatVersion": 99})
    with pytest.raises(InputError, match="Upgrade"):
        Ledger(bench.out)


def test_jobs_that_share_a_folder_do_each_task_once(bench):
    tasks = [bench.task("root"), *(bench.task(f"t{i}", needs=("root",)) for i in range(12))]
    results = []
    jobs = [threading.Thread(target=lambda: results.append(bench.run(*tasks))) for _ in range(4)]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    assert [set(result.values()) for result in results] == [{"ok"}] * 4
    assert set(bench.calls.values()) == {1}


def test_shards_divide_the_plan_and_bring_their_needs(bench):
    tasks = [bench.task("root"), *(bench.task(f"t{i}", needs=("root",)) for i in range(7))]
    shards = [Shard(index, 3).of(tasks) for index in (1, 2, 3)]
    assert Counter(task for shard in shards for task in shard) == Counter(tasks)
    assert [task.name for task in with_needs(shards[2], tasks)] == ["root", "t1", "t4"]
    with pytest.raises(UsageError, match="start at 1"):
        Shard(0, 3)


def test_time_left_keeps_slow_and_quick_kinds_apart(bench):
    tasks = [bench.task(f"{kind}/{i}") for kind in ("quick", "slow") for i in range(3)]
    time_left = TimeLeft(tasks, workers=2)
    time_left.after(tasks[0], 1)
    assert time_left.after(tasks[3], 100).total_seconds() == (2 * 1 + 2 * 100) / 2


@pytest.mark.parametrize(
    "files",
    [{"cpu.max": "150000 100000"}, {"cpu/cpu.cfs_quota_us": "5", "cpu/cpu.cfs_period_us": "10"}],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert available_cores(tmp_path) == 8
    for name, text in files.items():
        store.write_text(tmp_path / name, text)
    assert available_cores(tmp_path) == 1
