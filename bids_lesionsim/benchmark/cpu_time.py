"""A method's CPU time, on one image that it segments again while nothing else runs.

A study's tasks share one process, which cannot tell whose threads and programs used the CPU.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bids_lesionsim.anatomy.scan_quality import assess_scan
from bids_lesionsim.benchmark.fixed_study import TIMED_IMAGE
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.open_data.fetch import find_atlases
from bids_lesionsim.segmenters.apply import apply_method
from bids_lesionsim.segmenters.methods import Method
from bids_lesionsim.segmenters.registry import find_segmenter
from bids_lesionsim.study.design import Study
from bids_lesionsim.study.sections import study_ledger
from bids_lesionsim.study.segment import mask_for_remedy
from bids_lesionsim.study.task_names import segment_task
from bids_lesionsim.workflow.provenance import method_section
from bids_lesionsim.workflow.resources import Resources
from bids_lesionsim.workflow.runner import Runner
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace

# A quick method runs twice, since its first run may also load its code and atlases.
_QUICK_S = 10


def time_methods(study: Study, out: OutputFolder, resources: Resources) -> None:
    ledger, (host, case) = study_ledger(out), TIMED_IMAGE
    tasks = [
        Task(
            name=_task_name(method.name),
            work=partial(_time, method, study, out),
            needs=(segmented,),
            provenance={section: ledger.provenance[section]},
        )
        for method in study.parsed_methods()
        if ledger.succeeded(segmented := segment_task(host, case.label, method.name))
        for section in [method_section(method.segmenter)]
    ]
    Runner(ledger, replace(resources, nprocs=resources.threads), True).run(tasks, "Timing")


def cpu_seconds(out: OutputFolder, methods: Sequence[str]) -> dict[str, float | None]:
    ledger = study_ledger(out)
    return {method: ledger.facts(_task_name(method)).get("cpu_s") for method in methods}


def _task_name(method: str) -> str:
    return f"time/{method}"


def _time(method: Method, study: Study, out: OutputFolder, workspace: Workspace) -> Outcome:
    host, case = TIMED_IMAGE
    t1w = read_image(out.image(host, case.label))
    mask = mask_for_remedy(out, host, case.label, method, study.settings.random_seed)
    segment = partial(
        apply_method,
        method,
        find_segmenter(method.segmenter, study.segmenter_options),
        t1w,
        find_atlases(study.atlas_dir, study.selection),
        workspace,
        lesions=mask if method.remedy else None,
        quality=assess_scan(t1w, mask),
    )
    for _ in range(2):
        start = _cpu_s()
        if (result := segment()).failure:
            return Outcome(result.status, result.failure)
        if (cpu_s := _cpu_s() - start) > _QUICK_S:
            break
    return Outcome(facts={"cpu_s": cpu_s})


def _cpu_s() -> float:
    """Of this process, and of the programs that it has run."""
    return sum(os.times()[:4])
