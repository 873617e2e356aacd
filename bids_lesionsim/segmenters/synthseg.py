"""SynthSeg (Billot et al., 2023), from FreeSurfer, on the CPU."""

from bids_lesionsim.anatomy.schemes import SCHEMES
from bids_lesionsim.installation import require_runnable
from bids_lesionsim.segmenters import freesurfer
from bids_lesionsim.segmenters.command import CommandSegmenter


def _installed() -> dict[str, str]:
    require_runnable(["mri_synthseg"], freesurfer.HOW_TO_GET)
    return {"synthseg": freesurfer.build()}


def synthseg() -> CommandSegmenter:
    return CommandSegmenter(
        name="synthseg",
        command=(
            *("mri_synthseg", "--i", "{input}", "--o", "{folder}/synthseg.nii.gz"),
            *("--cpu", "--threads", "{threads}"),
        ),
        output="synthseg.nii.gz",
        scheme=SCHEMES["freesurfer"],
        installed=_installed,
    )
