import os
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bids_lesionsim import external
from bids_lesionsim.errors import (
    MissingInputError,
    ToolFailedError,
    ToolInterruptedError,
    ToolTimeoutError,
)
from bids_lesionsim.workflow.workspace import Workspace


def run_script(tmp_path, *scripts, **limits):
    with external.open_job(Workspace(tmp_path, tmp_path, tmp_path / "log", **limits)) as job:
        for script in scripts:
            job.run(["sh", "-c", script])


class Descendants:
    """A script whose grandchild holds a named pipe open: the pipe's end shows that it died."""

    def __init__(self, folder, prelude=":"):
        self.path = folder / "pipe"
        os.mkfifo(self.path)
        self.script = f"{prelude}; sh -c 'echo up; exec sleep 60' > '{self.path}' &"

    def wait_until_up(self):
        self.pipe = self.path.open()
        assert self.pipe.readline() == "up\n"

    def have_ended(self):
        with self.pipe:
            ready, _, _ = select.select([self.pipe], [], [], 30)
            return bool(ready) and self.pipe.read() == ""


def test_arguments_reach_the_program_untouched_and_are_logged(tmp_path):
    words = ["$HOME; touch x", "*", "a b"]
    with external.open_job(Workspace(tmp_path, tmp_path, tmp_path / "log")) as job:
        job.run(["printf", "%s\\n", *words])
        assert not list(job.folder.iterdir())
    command, *printed = (tmp_path / "log").read_text().splitlines()
    assert command.startswith("$ printf")
    assert printed == words


def test_libraries_are_held_to_the_thread_count(tmp_path):
    run_script(tmp_path, "echo $OMP_NUM_THREADS $ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", threads=3)
    assert (tmp_path / "log").read_text().endswith("3 3\n")


@pytest.mark.parametrize("name", ["plain", "with space", "étude", "a$b", "study-version2"])
def test_the_folder_is_safe_and_is_removed(tmp_path, name):
    (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to(name)
    with external.open_job(Workspace(tmp_path / "link", tmp_path, tmp_path / "log")) as job:
        assert job.folder.is_dir()
        assert (name in str(job.folder.resolve())) == (name == "plain")
    assert not job.folder.exists()


@pytest.mark.parametrize(
    ("script", "error", "message"),
    [
        ("exit 3", ToolFailedError, "exited with code 3"),
        ("exit 255", ToolFailedError, "code 255"),
        ("kill -KILL $$", ToolInterruptedError, "signal 9"),
        ("sh -c 'kill -TERM $$'; exit $?", ToolInterruptedError, "signal 15"),
        ("sh -c 'kill -KILL $$'; exit 1", ToolInterruptedError, "memory"),
        ("echo write: No space left on device; exit 1", ToolInterruptedError, "disk space"),
    ],
)
def test_the_tools_own_errors_are_told_from_the_machines(tmp_path, script, error, message):
    with pytest.raises(error, match=message):
        run_script(tmp_path, script)


def test_an_earlier_jobs_trouble_does_not_excuse_a_failure(tmp_path):
    (tmp_path / "log").write_text("No space left on device\n")
    with pytest.raises(ToolFailedError):
        run_script(tmp_path, "exit 1")


def test_the_time_limit_covers_all_of_a_jobs_programs(tmp_path):
    with pytest.raises(ToolTimeoutError, match=r"limit of 0\.5 s"):
        run_script(tmp_path, *["sleep 0.2"] * 3, time_limit_s=0.5)


def test_the_time_limit_ends_grandchildren(tmp_path):
    family = Descendants(tmp_path)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_script, tmp_path, f"{family.script} wait", time_limit_s=1)
        family.wait_until_up()
        assert isinstance(running.exception(), ToolTimeoutError)
    assert family.have_ended()


@pytest.mark.parametrize("prelude", [":", "trap '' TERM", "trap 'exit 0' TERM"])
def test_stop_all_ends_grandchildren(tmp_path, prelude):
    family = Descendants(tmp_path, prelude)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_script, tmp_path, f"{family.script} wait")
        family.wait_until_up()
        external.stop_all()
        assert isinstance(running.exception(), ToolInterruptedError)
    assert family.have_ended()
    run_script(tmp_path, "true")


def test_nothing_outlives_a_program_that_ends_well(tmp_path):
    family = Descendants(tmp_path)
    script = f"{family.script} until [ -e '{tmp_path}/go' ]; do sleep 0.05; done"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_script, tmp_path, script)
        family.wait_until_up()
        (tmp_path / "go").touch()
        running.result()
    assert family.have_ended()


def test_grandchildren_end_when_we_are_killed_outright(tmp_path):
    family = Descendants(tmp_path)
    ours = (
        "import sys, pathlib; from bids_lesionsim import external;"
        "from bids_lesionsim.workflow.workspace import Workspace;"
        "here = pathlib.Path(sys.argv[1])\n"
        "with external.open_job(Workspace(here, here, here / 'log')) as job:"
        " job.run(['sh', '-c', sys.argv[2]])"
    )
    with subprocess.Popen([sys.executable, "-c", ours, tmp_path, f"{family.script} wait"]) as us:
        family.wait_until_up()
        us.kill()
    assert family.have_ended()


def test_a_program_that_cannot_run_is_missing_rather_than_failed(tmp_path):
    script = tmp_path / "no-interpreter"
    script.write_text("#!/nowhere/tcsh\n")
    script.chmod(0o755)
    with external.open_job(Workspace(tmp_path, tmp_path, tmp_path / "log")) as job:
        with pytest.raises(MissingInputError, match="#! line"):
            job.run([script])
        with pytest.raises(MissingInputError, match="not on PATH"):
            job.run(["no-such-program"])


def test_a_version_is_the_last_line_of_a_command_that_succeeds():
    assert external.ask_version(["sh", "-c", "echo banner; echo 1.2; echo"], "") == "1.2"
    with pytest.raises(MissingInputError, match="Reinstall"):
        external.ask_version(["sh", "-c", "echo libx.so not found; exit 127"], "Reinstall.")
