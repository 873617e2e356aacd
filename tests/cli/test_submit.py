"""`lesionsim submit` against stand-ins for Slurm. scripts/test-slurm meets the real one."""

import json
import os
import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_lesionsim.cli import app, submit, tools
from bids_lesionsim.cluster.jobs import Limits
from bids_lesionsim.workflow.tasks import Shard, Task

STAND_IN = """\
import json, pathlib, sys
program = pathlib.Path(sys.argv[0])
with (program.parent / "calls").open("a") as calls:
    print(json.dumps([program.name, sys.argv[1:], sys.stdin.read()]), file=calls)
if program.name == "squeue":
    print((program.parent / "queue").read_text(), end="")
elif program.name == "sbatch" and "--mem=999G" in sys.argv:
    sys.exit("Memory specification can not be satisfied")
elif program.name == "sbatch":
    print(f"{(program.parent / 'calls').read_text().count('sbatch') + 100};cluster")
"""


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "queue").touch()
        for name in ("sbatch", "squeue", "scancel", "apptainer"):
            (folder / name).write_text(f"#!{sys.executable} -IS\n{STAND_IN}")
            (folder / name).chmod(0o755)

    def calls(self, program):
        calls = map(json.loads, (self.folder / "calls").read_text().splitlines())
        return [(options, script) for name, options, script in calls if name == program]

    def jobs(self):
        """By step: sbatch's options, and the words of the job's command."""
        jobs = {}
        for words, script in self.calls("sbatch"):
            options = dict(word.removeprefix("--").partition("=")[::2] for word in words)
            command = shlex.split(script.splitlines()[1].replace("$SLURM_ARRAY_TASK_ID", "1"))
            jobs[options["job-name"].split("-")[2]] = options, command[1:]
        return jobs


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return Slurm(tmp_path / "bin")


@pytest.fixture
def planned(monkeypatch):
    """Skips the dry runs: every step has these tasks."""
    states = {"a": "ok", "b": "to do", "c": "failed", "d": "to do"}
    monkeypatch.setattr(submit, "_dry_run", lambda command, threads: states)
    return states


def app_arguments(command):
    return app.build_parser().parse(command[command.index("OUT") - 1 :])


def test_a_study_becomes_three_chained_jobs(slurm, small_data):
    data = ["--ms-dir", str(small_data.ms), "--atlas-dir", str(small_data.atlases)]
    options = [*data, "--donor_label", "p1", "--controls", "none", "--time", "fusion=60"]
    assert tools.main(["submit", str(small_data.healthy), "OUT", *options]) == 0
    jobs = slurm.jobs()
    assert list(jobs) == ["simulate", "fusion", "group"]
    # Two hosts: fusion on the healthy case, and with fusion+mask on a whole load and two doses.
    assert jobs["fusion"][0]["array"] == ",".join(map(str, range(1, 15)))
    assert jobs["fusion"][0]["dependency"] == "afterok:101"
    assert jobs["group"][0]["dependency"] == "afterok:101,afterany:102"
    args = app_arguments(jobs["fusion"][1])
    assert (args.stage, args.shard, args.nprocs) == ("segment", (1, 14), 1)
    assert args.ms_dir[0].root == small_data.ms


def test_each_segmenter_has_its_own_array_and_only_unfinished_shards(slurm, planned):
    methods = ["--methods", "first", "first+wmfill", "freesurfer", "--import", "mine=there"]
    limits = ["--mem", "first=3", "--omp-nthreads", "2", "--sbatch=--account=lab"]
    assert tools.main(["submit", "HEALTHY", "OUT", *methods, *limits]) == 0
    jobs = slurm.jobs()
    options, command = jobs["first"]
    assert (options["array"], options["mem"], options["cpus-per-task"]) == ("2,4", "3G", "2")
    assert options["account"] == "lab"
    assert int(jobs["freesurfer"][0]["time"]) > 10 * int(options["time"])
    assert app_arguments(command).methods == ["first", "first+wmfill"]
    assert app_arguments(command).imports is None
    assert app_arguments(jobs["mine"][1]).methods == ["none"]


def test_a_finished_study_gets_only_the_group_level(slurm, planned):
    planned.update(b="ok", d="skipped")
    assert tools.main(["submit", "HEALTHY", "OUT"]) == 0
    assert list(slurm.jobs()) == ["group"]


def test_while_jobs_are_queued_it_shows_progress_and_submits_nothing(slurm, planned, capsys):
    tools.main(["submit", "HEALTHY", "OUT"])
    name = slurm.jobs()["fusion"][0]["job-name"]
    (slurm.folder / "queue").write_text(f"102 PENDING {name}\n" * 2 + "7 RUNNING other work\n")
    assert tools.main(["submit", "HEALTHY", "OUT"]) == 0
    assert capsys.readouterr().out.endswith("fusion: 2 pending\n")
    assert len(slurm.calls("sbatch")) == 3


def test_a_refused_job_takes_back_those_before_it(slurm, planned, capsys):
    assert tools.main(["submit", "HEALTHY", "OUT", "--mem", "group=999"]) == 1
    assert "can not be satisfied" in capsys.readouterr().err
    assert slurm.calls("scancel")[0][0] == ["101", "102"]


def test_a_container_can_reach_every_path_and_text_stays_text(slurm, planned, tmp_path):
    folders = ["HEALTHY", "it's $(ms)", "tool"]
    for name in (*folders, "image.sif"):
        (tmp_path / name).mkdir()
    options = ["--ms-dir", "lj=it's $(ms)", "--import", "t=tool/*/aseg.mgz"]
    assert tools.main(["submit", "HEALTHY", "OUT", "--container", "image.sif", *options]) == 0
    command = slurm.jobs()["simulate"][1]
    assert command[:2] == [str(slurm.folder / "apptainer"), "run"]
    bound = {command[i + 1] for i, word in enumerate(command) if word == "--bind"}
    assert bound == {str(tmp_path / name) for name in (*folders, "OUT")}
    assert "lj=it's $(ms)" in command


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--time", "frist=5"], "no frist"), (["--shard", "1/2"], "itself")],
)
def test_a_mistake_submits_nothing(slurm, planned, capsys, options, cause):
    assert tools.main(["submit", "HEALTHY", "OUT", *options]) == 64
    assert cause in capsys.readouterr().err


@given(
    st.dictionaries(st.text("ab/", min_size=1), st.sampled_from(["ok", "to do"])), st.integers(1, 9)
)
def test_the_submitted_shards_are_those_that_hold_unfinished_tasks(states, max_jobs):
    job = Limits(max_jobs=max_jobs).array_job("freesurfer", states, cores=1)
    tasks = [Task(name=name, work=print) for name in states]
    unfinished = [
        index
        for index in range(1, job.n_shards + 1)
        if any(states[task.name] == "to do" for task in Shard(index, job.n_shards).of(tasks))
    ]
    assert list(job.indices) == unfinished
    assert job.n_shards == min(len(states), max_jobs)
