"""FSL: how to find and run it, its brain extraction (BET) and its tissue classes (FAST)."""

import os
from pathlib import Path

from bids_lesionsim.anatomy.exchange import hand_over, take_back
from bids_lesionsim.errors import MissingInputError
from bids_lesionsim.external import Argv, Job, open_job
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.installation import require_runnable, require_system_program
from bids_lesionsim.workflow.workspace import Workspace

HOW_TO_GET = "Install FSL (https://fsl.fmrib.ox.ac.uk) and source $FSLDIR/etc/fslconf/fsl.sh."

_CONDA_PACKAGES = {"bet": "fsl-bet2", "fast": "fsl-fast4", "run_first_all": "fsl-first"}

# What each program calls in $FSLDIR/bin, by the conda package that holds it.
HELPERS = {
    "bet": {
        "fsl-bet2": "bet2",
        "fsl-avwutils": "fslhd fslstats fslval",
        "fslpy": "imtest remove_ext",
    },
    "fast": {},
    "run_first_all": {
        "fsl-first": "first first_boundary_corr first_flirt first_mult_bcorr first_utils run_first",
        "fsl-avwutils": "fslhd fslmaths fslmerge fslorient fslroi fslstats fslval",
        "fsl-fast4": "fast",
        "fsl-flirt": "convert_xfm flirt",
        "fsl-misc_scripts": "fslecho",
        "fsl-sub": "fsl_sub",
        "fslpy": "imrm imtest remove_ext",
    },
}
# Without dc, `bet -R` makes one pass and still exits with 0.
_CALCULATORS = {"bet": "dc", "run_first_all": "bc"}


def home() -> Path:
    folder = os.environ.get("FSLDIR")
    if not folder:
        raise MissingInputError(f"FSLDIR is not set. {HOW_TO_GET}")
    return Path(folder)


def versions(program: str) -> dict[str, str]:
    """The version of a program. Raises MissingInputError unless all that it calls can run."""
    require_runnable([program], HOW_TO_GET)
    version = _version(program)
    for package, helpers in HELPERS[program].items():
        require_runnable(
            (home() / "bin" / helper for helper in helpers.split()),
            f"{program} calls it: install FSL's package {package}.",
        )
    if calculator := _CALCULATORS.get(program):
        require_system_program(calculator, calculator, program)
    return {program: version}


def _version(program: str) -> str:
    """The FSL release or, where FSL was installed in parts, the program's package."""
    release = home() / "etc" / "fslversion"
    if release.is_file():
        return f"FSL {release.read_text().strip()}"
    for record in (home() / "conda-meta").glob(f"{_CONDA_PACKAGES[program]}-[0-9]*.json"):
        return record.stem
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
