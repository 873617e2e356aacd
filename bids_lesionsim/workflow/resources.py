"""How much of the machine a run may use."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bids_lesionsim.errors import UsageError

CACHE_VARIABLE = "LESIONSIM_CACHE_DIR"


@dataclass(frozen=True)
class Resources:
    """`nprocs` cores in all, of which each task has `threads`."""

    work_dir: Path
    nprocs: int
    threads: int
    time_limit_s: float | None

    @classmethod
    def of(
        cls,
        work_dir: Path | str,
        nprocs: int | None = None,
        threads: int = 1,
        time_limit_s: float | None = None,
    ) -> Self:
        cores = available_cores() if nprocs is None else nprocs
        if not 1 <= threads <= cores:
            raise UsageError(f"--omp-nthreads ({threads}) must be from 1 to --nprocs ({cores}).")
        return cls(Path(work_dir).resolve(), cores, threads, time_limit_s)

    @property
    def workers(self) -> int:
        return self.nprocs // self.threads

    @property
    def cache(self) -> Path:
        return Path(os.environ.get(CACHE_VARIABLE) or self.work_dir / "cache")


def user_folder() -> Path:
    """The work folder of commands that have no output folder, kept so that they start warm."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bids_lesionsim"


def available_cores(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # cgroup v2 has the quota and its period in one file, and v1 in two.
    files = (
        cgroups / name for name in ("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    )
    words = [word for file in files if file.exists() for word in file.read_text().split()]
    if len(words) >= 2 and words[0].isdigit():
        return max(1, min(cores or 1, int(words[0]) // int(words[1])))
    return cores or 1
