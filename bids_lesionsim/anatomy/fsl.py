"""FSL: how to find and run it, its brain extraction (BET) and its tissue classes (FAST)."""

import os
from pathlib import Path

from bids_lesionsim.anatomy.exchange import hand_over, take_back
from bids_lesionsim.errors import MissingInputError
from bids_lesionsim.external import Argv, Job, open_job, require
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.workflow.workspace import Workspace

HOW_TO_GET = "Install FSL (https://fsl.fmrib.ox.ac.uk) and source $FSLDIR/etc/fslconf/fsl.sh."

_CONDA_PACKAGES = {"bet": "fsl-bet2", "fast": "fsl-fast4", "run_first_all": "fsl-first"}


def home() -> Path:
    folder = os.environ.get("FSLDIR")
    if not folder:
        raise MissingInputError(f"FSLDIR is not set. {HOW_TO_GET}")
    return Path(folder)


def versions(program: str) -> dict[str, str]:
    """The FSL release of a program or, where FSL was installed in parts, its package's."""
    require(program, HOW_TO_GET)
    release = home() / "etc" / "fslversion"
    if release.is_file():
        return {program: f"FSL {release.read_text().strip()}"}
    for record in (home() / "conda-meta").glob(f"{_CONDA_PACKAGES[program]}-[0-9]*.json"):
        return {program: record.stem}
    raise MissingInputError(f"FSLDIR is {home()}, which does not hold FSL. {HOW_TO_GET}")


def run(argv: Argv, job: Job) -> None:
    """Run here and now: on a cluster, FSL would queue its steps and return at once."""
    configuration = job.folder / "fsl_sub.yml"
    configuration.write_text("method: shell\n")
    job.run(
        argv,
        {
            "FSLOUTPUTTYPE": "NIFTI_GZ",
            "FSLSUB_CONF": str(configuration),
            "FSLSUB_PARALLEL": str(job.allowance.threads),
        },
    )


def bet(t1w: Image, workspace: Workspace) -> Mask:
    """The brain of a whole head, with the search for its centre that a long neck needs."""
    with open_job(workspace) as job:
        run(["bet", hand_over(t1w, job), job.folder / "brain", "-m", "-R"], job)
        return Mask(take_back("brain_mask.nii.gz", {1: 1}, t1w, job).data, t1w.grid)


def fast(t1w: Image, brain: Mask, workspace: Workspace) -> Labels:
    """1 for CSF, 2 for grey matter and 3 for white matter."""
    # FAST leaves out voxels that are not positive, and they would be holes in the ventricles.
    darkest = t1w.data.min(where=t1w.data > 0, initial=t1w.data.max())
    stripped = t1w.with_data(t1w.data.clip(min=darkest) * brain.data)
    with open_job(workspace) as job:
        run(["fast", "-t", 1, "-n", 3, "-o", job.folder / "tissue", hand_over(stripped, job)], job)
        return take_back("tissue_seg.nii.gz", {1: 1, 2: 2, 3: 3}, t1w, job)
