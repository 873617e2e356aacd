"""Divides what a study still lacks into Slurm jobs, each with the time and memory it needs."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

SIMULATE, GROUP = "simulate", "group"
TO_DO = "to do"

# Minutes for one task on one core, and GB for the job. Generous, since Slurm kills a job that
# passes either. A segmenter that is not listed gets `_OTHER`.
_NEEDS = {
    SIMULATE: (5, 8),
    GROUP: (120, 8),
    "fusion": (3, 4),
    "vote": (45, 4),
    "first": (60, 4),
    "samseg": (60, 8),
    "synthseg": (20, 24),
    "freesurfer": (960, 8),
}
_OTHER = (120, 16)
_START_MIN = 10
# Short tasks share a job, so that queueing and starting do not take longer than the work.
_WORTH_A_JOB_MIN = 60


@dataclass(frozen=True)
class Job:
    """An array job has `indices`: those of its `n_shards` shards that have work left."""

    name: str
    cores: int
    minutes: int
    memory_gb: int
    n_tasks: int
    indices: tuple[int, ...] = ()
    n_shards: int = 0


@dataclass(frozen=True)
class Limits:
    """`minutes` and `memory_gb` replace the defaults, by segmenter, `simulate` or `group`."""

    minutes: Mapping[str, int] = field(default_factory=dict)
    memory_gb: Mapping[str, int] = field(default_factory=dict)
    max_jobs: int = 300

    def single_job(self, name: str, n_tasks: int, cores: int, workers: int = 1) -> Job:
        minutes, memory_gb = self._needs(name)
        minutes = _START_MIN + minutes * math.ceil(n_tasks / workers)
        return Job(name, cores, minutes, memory_gb, n_tasks)

    def array_job(self, name: str, states: Mapping[str, str], cores: int) -> Job:
        """`states` has all of a segmenter's tasks: finished ones keep their place in the shards."""
        minutes, memory_gb = self._needs(name)
        worthwhile = math.ceil(len(states) * minutes / _WORTH_A_JOB_MIN)
        n_shards = min(len(states), worthwhile, self.max_jobs)
        # As `Shard` deals them: in turn, from the sorted names.
        left = Counter(
            position % n_shards + 1
            for position, task in enumerate(sorted(states))
            if states[task] == TO_DO
        )
        minutes = _START_MIN + minutes * max(left.values(), default=0)
        return Job(name, cores, minutes, memory_gb, left.total(), tuple(sorted(left)), n_shards)

    def _needs(self, name: str) -> tuple[int, int]:
        minutes, memory_gb = _NEEDS.get(name, _OTHER)
        return self.minutes.get(name, minutes), self.memory_gb.get(name, memory_gb)
