"""FreeSurfer's aseg (Fischl et al., 2002) from recon-all, with its default settings."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from bids_lesionsim.anatomy.brain import is_stripped
from bids_lesionsim.anatomy.exchange import hand_over, take_back
from bids_lesionsim.anatomy.schemes import SCHEMES
from bids_lesionsim.errors import MissingInputError
from bids_lesionsim.external import open_job, require
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.installation import require_runnable, require_system_program
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.workflow.workspace import Workspace

ALGORITHM = 1

HOW_TO_GET = (
    "Install FreeSurfer 7 or 8 (https://surfer.nmr.mgh.harvard.edu) "
    "and source $FREESURFER_HOME/SetUpFreeSurfer.sh."
)

# The steps that follow -autorecon1, and the segmentation that they end with.
_STAGES = {
    "full": (("-autorecon2", "-autorecon3"), "aseg.mgz"),
    "subcortical": (("-subcortseg",), "aseg.presurf.mgz"),
}
_LARGEST_VIEW_MM = 256

# The main programs that recon-all calls. The 4dfp ones are in Fortran, and need libquadmath.
HELPERS = (
    *("mri_convert", "mri_nu_correct.mni", "AntsN4BiasFieldCorrectionFs"),
    *("talairach_avi", "mpr2mni305", "analyzeto4dfp", "gauss_4dfp", "imgreg_4dfp"),
    *("mri_normalize", "mri_watershed", "mri_em_register"),
    *("mri_ca_normalize", "mri_ca_register", "mri_ca_label", "mri_cc"),
    *("mri_segment", "mri_fill", "mri_tessellate", "mri_segstats"),
    *("mris_fix_topology", "mris_place_surface", "mris_register", "mris_volmask"),
)
SYSTEM_PACKAGES = {"bc": "bc", "perl": "perl", "uptime": "procps"}


@dataclass(frozen=True)
class FreeSurfer:
    licence_file: Path | None = None
    stage: Literal["full", "subcortical"] = "full"

    name = "freesurfer"
    uses_atlases = False

    def versions(self) -> dict[str, str]:
        require_runnable(["recon-all"], HOW_TO_GET)
        found = {"freesurfer": str(ALGORITHM), "recon-all": build(), "recon-all stage": self.stage}
        require(
            "talairach_avi",
            "recon-all needs it for every aseg but SynthSeg's, and FreeSurfer 8.2.0 for Ubuntu "
            "lacks it. Use FreeSurfer 7.4.1 or 8.1.0.",
        )
        require_runnable(HELPERS, f"recon-all calls it. {HOW_TO_GET}")
        for program, package in SYSTEM_PACKAGES.items():
            require_system_program(program, package, "recon-all")
        find_licence(self.licence_file)
        return found

    def segment(self, t1w: Image, atlases: Sequence[Atlas], workspace: Workspace) -> Labels:
        steps, result = _STAGES[self.stage]
        stripped = is_stripped(t1w)
        preparation = ["-autorecon1", "-noskullstrip"] if stripped else ["-autorecon1"]
        if np.max(t1w.grid.spacing_mm * t1w.grid.shape) > _LARGEST_VIEW_MM:
            preparation.append("-cw256")
        with open_job(workspace) as job:
            # Even the licence's path must be safe from unquoted variables.
            licence = job.folder / "license.txt"
            licence.symlink_to(find_licence(self.licence_file))
            env = {
                "FS_LICENSE": str(licence),
                "SUBJECTS_DIR": str(job.folder),
                # Otherwise version 8 makes its aseg with SynthSeg, which is another method.
                "FS_V8_XOPTS": "0",
            }
            recon_all = ["recon-all", "-sd", str(job.folder), "-s", "scan"]
            recon_all += ["-threads", str(workspace.threads)]
            job.run([*recon_all, "-i", hand_over(t1w, job), *preparation], env)
            if stripped:
                normalised = job.output("scan/mri/T1.mgz")
                for name in ("brainmask.auto.mgz", "brainmask.mgz"):
                    shutil.copy(normalised, normalised.with_name(name))
            job.run([*recon_all, *steps], env)
            return take_back(f"scan/mri/{result}", SCHEMES["freesurfer"], t1w, job)


def build() -> str:
    """The name that the installed FreeSurfer gives its release."""
    stamp = _in_home("build-stamp.txt")
    if stamp is None:
        raise MissingInputError(f"FREESURFER_HOME does not name FreeSurfer's folder. {HOW_TO_GET}")
    return stamp.read_text().strip()


def find_licence(given: Path | None) -> Path:
    """The licence file that was given, or else the one that FreeSurfer itself would use."""
    path = given or os.environ.get("FS_LICENSE") or _in_home("license.txt") or _in_home(".license")
    if path and Path(path).is_file():
        return Path(path).absolute()
    raise MissingInputError(
        f"There is no FreeSurfer licence file{f' at {path}' if path else ''}. Get one, free, from "
        "https://surfer.nmr.mgh.harvard.edu/registration.html and give it with --fs-license-file."
    )


def _in_home(name: str) -> Path | None:
    home = os.environ.get("FREESURFER_HOME")
    return Path(home, name) if home and Path(home, name).is_file() else None
