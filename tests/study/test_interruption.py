"""A run that is stopped leaves no program behind, and the next one finishes its work."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.studies import contents, participant, participant_arguments

RUN = Path(__file__).parents[2] / "run.py"
ONE_HOST = ("--participant-label", "h1", "--donor-label", "p1", "--controls", "noise")


def start(data, out, *more):
    arguments = participant_arguments(data, out, *ONE_HOST, *more)
    # A shell's background job ignores SIGINT, and its children would too.
    command = ["env", "--default-signal=INT", sys.executable, RUN, *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_segmenter_and_is_not_held_against_it(small_data, tmp_path, number):
    pid_file, definition = tmp_path / "pid", tmp_path / "slow.toml"
    script = tmp_path / "slow.sh"
    script.write_text(f'echo $$ > "{pid_file}"; exec sleep 600')
    definition.write_text(
        f'name = "slow"\ncommand = ["sh", "{script}", "{{input}}"]\noutput = "seg.nii.gz"\n'
        'version = "1"\nlabels = "freesurfer"\n'
    )
    options = ("--methods", "none", "--segmenter", definition, "--nprocs", "1")
    with start(small_data, tmp_path / "out", *options) as run:
        wait_until(lambda: pid_file.exists() and pid_file.read_text())
        os.kill(run.pid, number)
        assert "Traceback" not in run.communicate()[1]
    assert run.returncode == 128 + number
    assert not is_running(pid_file.read_text().strip())
    (record,) = (tmp_path / "out/records/tasks/seg-slow").glob("*/*.json")
    assert '"status": "missing"' in record.read_text()


def test_a_killed_run_ends_as_an_undisturbed_one(small_data, tmp_path):
    out = tmp_path / "killed"
    with start(small_data, out) as run:
        wait_until(lambda: any(out.glob("sub-h1/anat/*msp1_T1w.nii.gz")))
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert participant(small_data, out, *ONE_HOST) == 0
    assert participant(small_data, tmp_path / "calm", *ONE_HOST) == 0
    assert contents(out) == contents(tmp_path / "calm")
    assert list(out.glob("sub-*/**/.partial*")) == []
