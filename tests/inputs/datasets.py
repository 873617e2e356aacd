"""Datasets of tiny images, for tests of what their names mean."""

import json

import nibabel as nib
import numpy as np


def put(path, spacing_mm=1):
    image = nib.Nifti1Image(np.ones((2, 2, 2), "u1"), np.diag([*[spacing_mm] * 3, 1]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(image.to_bytes())
    return path


def add(root, *names, spacing_mm=1):
    """Each image where its name puts it; `manual/sub-1_dseg` goes into that derivative."""
    for name in names:
        derivative, _, name = name.rpartition("/")
        homes = [part for part in name.split("_") if part.startswith(("sub-", "ses-"))]
        top = root / "derivatives" / derivative if derivative else root
        path = put(top.joinpath(*homes, "anat", f"{name}.nii"), spacing_mm)
    write_json(root / "dataset_description.json", {"Name": "Made up", "BIDSVersion": "1.10.0"})
    return path


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path
