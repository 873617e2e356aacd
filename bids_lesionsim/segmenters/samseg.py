"""SAMSEG (Puonti et al., 2016), from FreeSurfer or from its own Python package."""

from importlib.metadata import distributions

from bids_lesionsim.anatomy.schemes import SCHEMES
from bids_lesionsim.external import require
from bids_lesionsim.installation import require_runnable
from bids_lesionsim.segmenters import freesurfer
from bids_lesionsim.segmenters.command import CommandSegmenter

_HOW_TO_GET = (
    "Install FreeSurfer, or run `pip install --pre samseg 'numpy<2'` in an environment of its own "
    "and put that environment's bin folder last on PATH."
)


def _installed() -> dict[str, str]:
    require_runnable(["run_samseg"], _HOW_TO_GET)
    # The program cannot be asked, so look at the environment that it is installed in.
    prefix = require("run_samseg", _HOW_TO_GET).resolve().parent.parent
    libraries = [str(path) for path in prefix.glob("lib*/python*/*-packages")]
    package = next(iter(distributions(name="samseg", path=libraries)), None)
    return {"samseg": package.version if package else freesurfer.build()}


def samseg() -> CommandSegmenter:
    return CommandSegmenter(
        name="samseg",
        command=("run_samseg", "-i", "{input}", "-o", "{folder}/samseg", "--threads", "{threads}"),
        output="samseg/seg.mgz",
        scheme=SCHEMES["freesurfer"],
        installed=_installed,
    )
