"""FSL FIRST (Patenaude et al., 2011), with its default settings."""

from collections.abc import Sequence

from bids_lesionsim.anatomy import fsl
from bids_lesionsim.anatomy.brain import is_stripped
from bids_lesionsim.anatomy.exchange import hand_over, take_back
from bids_lesionsim.anatomy.schemes import SCHEMES
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.errors import MissingInputError
from bids_lesionsim.external import Job, open_job
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.workflow.workspace import Workspace

ALGORITHM = 1

_DATA_PACKAGES = {
    "first/models_336_bin": "fsl-data_first_models_336_bin",
    "standard/MNI152_T1_1mm_subbr_mask.nii.gz": "fsl-data_standard",
}


class First:
    name = "first"
    uses_atlases = False

    def versions(self) -> dict[str, str]:
        found = fsl.versions("run_first_all")
        for name, package in _DATA_PACKAGES.items():
            if not (path := fsl.home() / "data" / name).exists():
                raise MissingInputError(f"FIRST needs {path}. Install FSL's package {package}.")
        return {"first": str(ALGORITHM), **found}

    def segment(self, t1w: Image, atlases: Sequence[Atlas], workspace: Workspace) -> Labels:
        stripped = ["-b"] if is_stripped(t1w) else []
        with open_job(workspace) as job:
            image = hand_over(t1w, job)
            fsl.run(["run_first_all", *stripped, "-i", image, "-o", job.folder / "first"], job)
            _check_steps(job)
            labels = take_back("first_all_fast_firstseg.nii.gz", SCHEMES["freesurfer"], t1w, job)
            _check_whole(labels, job)
        return labels


def _check_steps(job: Job) -> None:
    """FIRST exits with 0 whatever happens, and only its steps' error files tell."""
    errors = b"".join(path.read_bytes() for path in sorted(job.folder.glob("first.logs/*.e*")))
    if errors.strip():
        with job.allowance.log.open("ab") as log:
            log.write(errors)
        raise job.failure("A step of FIRST reported an error")


def _check_whole(labels: Labels, job: Job) -> None:
    values = labels.data[labels.data != 0]
    if absent := [
        structure.name for structure in PAPER_STRUCTURES if structure.value not in values
    ]:
        raise job.failure(f"FIRST's result lacks {', '.join(absent)}")
