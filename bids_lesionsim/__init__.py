"""Measure and remove the bias that MS lesions put on deep brain volumes.

Names are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bids_lesionsim.benchmark.scoring_run import run_benchmark
    from bids_lesionsim.errors import LesionSimError
    from bids_lesionsim.inputs.selection import Selection
    from bids_lesionsim.model.settings import PAPER_SETTINGS, Settings
    from bids_lesionsim.patients.change import change
    from bids_lesionsim.patients.filling import fill
    from bids_lesionsim.patients.segmentation import segment
    from bids_lesionsim.segmenters.registry import SegmenterOptions
    from bids_lesionsim.study.demo import run_demo
    from bids_lesionsim.study.design import Study
    from bids_lesionsim.study.gather import read_results
    from bids_lesionsim.study.group import run_group
    from bids_lesionsim.study.participant import run_participant
    from bids_lesionsim.version import __version__

__all__ = [
    "PAPER_SETTINGS",
    "LesionSimError",
    "SegmenterOptions",
    "Selection",
    "Settings",
    "Study",
    "__version__",
    "change",
    "fill",
    "read_results",
    "run_benchmark",
    "run_demo",
    "run_group",
    "run_participant",
    "segment",
]

_MODULES = {
    "PAPER_SETTINGS": "model.settings",
    "LesionSimError": "errors",
    "SegmenterOptions": "segmenters.registry",
    "Selection": "inputs.selection",
    "Settings": "model.settings",
    "Study": "study.design",
    "__version__": "version",
    "change": "patients.change",
    "fill": "patients.filling",
    "read_results": "study.gather",
    "run_benchmark": "benchmark.scoring_run",
    "run_demo": "study.demo",
    "run_group": "study.group",
    "run_participant": "study.participant",
    "segment": "patients.segmentation",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
