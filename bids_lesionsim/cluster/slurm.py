"""Hands a study's jobs to Slurm, and asks how they are doing. Slurm does all the scheduling."""

import os
import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_lesionsim import external, store
from bids_lesionsim.cluster.jobs import GROUP, SIMULATE, Job
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import IncompleteRunError, LesionSimError, ToolFailedError

_LONGEST_PAUSE_S = 30


@dataclass(frozen=True)
class Queue:
    """The jobs of one output folder. They are known by their names, so nothing is stored."""

    out: OutputFolder
    sbatch_options: Sequence[str] = ()

    @property
    def logs(self) -> Path:
        return self.out.logs / "slurm"

    def submit(self, jobs: Sequence[tuple[Job, Sequence[str]]]) -> list[str]:
        """Queue each job with its command, all or none, and return their ids.

        Segmentation needs the simulation to succeed. The group level waits for the rest however
        they end, and its log lists what is missing.
        """
        self.logs.mkdir(parents=True, exist_ok=True)
        ids: dict[str, str] = {}
        try:
            for job, command in jobs:
                after = [f"afterok:{ids[SIMULATE]}"] if SIMULATE in ids else []
                if job.name == GROUP:
                    after += [f"afterany:{i}" for name, i in ids.items() if name != SIMULATE]
                ids[job.name] = self._sbatch(job, command, after)
        except BaseException:
            if ids:
                _slurm("scancel", *ids.values())
            raise
        return list(ids.values())

    def progress(self) -> str:
        """The jobs that have not ended, in words; empty if there are none."""
        counts = Counter((name, state) for _, name, state in self._jobs())
        return ", ".join(
            f"{name}: {n} {state.lower()}" for (name, state), n in sorted(counts.items())
        )

    def follow(self) -> Iterator[str]:
        """Each change of `progress` until the last job ends. Raises unless the study is whole."""
        last, pause_s = "", 1.0
        while now := self.progress():
            if now != last:
                yield now
            time.sleep(pause_s)
            last, pause_s = now, min(1.2 * pause_s, _LONGEST_PAUSE_S)
        reports = [job for job in self._jobs("--states=all") if job[1] == GROUP]
        if not reports or max(reports)[2] != "COMPLETED":
            raise IncompleteRunError(
                f"The study did not finish; the logs in {self.logs} say why. "
                "Submit it again to do what is missing, with more --time or --mem if it ran out."
            )

    @property
    def _prefix(self) -> str:
        return f"lesionsim-{store.fingerprint(str(self.out.root.resolve()))[:6]}-"

    def _jobs(self, *options: str) -> Iterator[tuple[int, str, str]]:
        """The id, our name and the state of each job, and of each element of an array."""
        listing = _slurm(
            "squeue",
            f"--user={os.getuid()}",
            "--noheader",
            "--array",
            "--format=%F %T %j",
            *options,
        )
        for line in listing.splitlines():
            job_id, state, name = line.split(" ", 2)
            if name.startswith(self._prefix):
                yield int(job_id), name.removeprefix(self._prefix), state

    def _sbatch(self, job: Job, command: Sequence[str], after: Sequence[str]) -> str:
        script = f"#!/bin/sh\nexec {shlex.join([*command, '--nprocs', str(job.cores)])}"
        log = str(self.logs / job.name).replace("%", "%%") + ("-%A_%a" if job.indices else "-%j")
        options = [
            f"--job-name={self._prefix}{job.name}",
            f"--cpus-per-task={job.cores}",
            f"--time={job.minutes}",
            f"--mem={job.memory_gb}G",
            f"--output={log}.out",
        ]
        if job.indices:
            options.append("--array=" + ",".join(map(str, job.indices)))
            script += f' --shard "$SLURM_ARRAY_TASK_ID/{job.n_shards}"'
        if after:
            options += "--dependency=" + ",".join(after), "--kill-on-invalid-dep=yes"
        answer = _slurm(
            "sbatch", "--parsable", *self.sbatch_options, *options, script=script + "\n"
        )
        return answer.strip().partition(";")[0]


def _slurm(program: str, *options: str, script: str = "") -> str:
    path = external.require(program, "Run this on a Slurm cluster, outside any container.")
    try:
        # SQUEUE_ variables would filter or reshape the listing.
        return external.capture([str(path), *options], script, without="SQUEUE_")
    except ToolFailedError as error:
        raise LesionSimError(f"`{shlex.join([program, *options])}` said: {error}") from error
