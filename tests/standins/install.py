"""Installs the stand-in programs, laid out as FSL and FreeSurfer are."""

import os
import shlex
import shutil
import sys
from functools import cache
from pathlib import Path

import numpy as np

from bids_lesionsim.anatomy import fsl
from bids_lesionsim.anatomy.template import template_brain, template_labels
from bids_lesionsim.segmenters.freesurfer import HELPERS as FREESURFER_HELPERS

PROGRAMS = (
    *("bet", "fast", "run_first_all"),
    *("recon-all", "run_samseg", "mri_synthseg"),
    *("run_fastsurfer.sh", "docker"),
)
# What those call. They do nothing, so they matter only when a test removes or breaks one.
HELPERS = {
    *(name for calls in fsl.HELPERS.values() for names in calls.values() for name in names.split()),
    *FREESURFER_HELPERS,
    *("bc", "dc", "perl", "uptime"),
}


def install_standins(home, monkeypatch, freesurfer="7.4.1"):
    """Put them in the new folder `home`, ahead of any real ones, for this test and its children."""
    for folder in ("bin", "etc", "data/first/models_336_bin", "data/standard"):
        (home / folder).mkdir(parents=True)
    (home / "data" / "standard" / "MNI152_T1_1mm_subbr_mask.nii.gz").touch()
    (home / "etc" / "fslversion").write_text("6.0.7-standin\n")
    (home / "build-stamp.txt").write_text(f"freesurfer-standin-{freesurfer}\n")
    (home / "license.txt").write_text("not a licence: only the stand-ins accept it\n")
    np.savez(home / "template.npz", **_template())
    source = Path(__file__).with_name("programs.py")
    for name in HELPERS - ({"talairach_avi"} if freesurfer == "8.2.0" else set()):
        write_script(home / "bin" / name, "exit 0")
    for name in PROGRAMS:
        command = shlex.join([sys.executable, "-I", str(source), str(home), name])
        write_script(home / "bin" / name, f'exec {command} "$@"')
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("FSLDIR", str(home))
    monkeypatch.setenv("FREESURFER_HOME", str(home))
    monkeypatch.setenv("FSLOUTPUTTYPE", "NIFTI")
    monkeypatch.delenv("FS_LICENSE", raising=False)
    return home


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def write_binary(path, replacing=b"", by=b""):
    """A copy of `true`, with a name in its table of libraries and their versions overwritten."""
    binary = Path(shutil.which("true")).read_bytes()
    start = binary.index(replacing)
    path.write_bytes(binary[:start] + by + binary[start + len(by) :])


@cache
def _template():
    brain = template_brain()
    coarse = brain.data[::3, ::3, ::3]
    points, mass = brain.grid.to_world(3 * np.argwhere(coarse > 0)), coarse[coarse > 0]
    centre = np.average(points, axis=0, weights=mass)
    return {
        "centre": centre,
        "spread": np.sqrt(np.average((points - centre) ** 2, axis=0, weights=mass)),
        "labels": template_labels().data[::2, ::2, ::2],
        "affine": brain.grid.affine @ np.diag([2, 2, 2, 1]),
    }
