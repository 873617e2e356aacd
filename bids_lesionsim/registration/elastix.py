"""Elastix: an affine fit, then B-splines on an 8-voxel grid, both by mutual information."""

import re
from pathlib import Path

import nibabel as nib
import numpy as np

from bids_lesionsim.external import Job, ask_version
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.registration.elastix_parameters import PAR0009, QUICK, Parameters, ParameterSet
from bids_lesionsim.registration.splines import spline_warp
from bids_lesionsim.registration.transforms import Linear, Warp

ALGORITHM = 1

_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # ITK's world to ours, and back


def versions(parameters: ParameterSet) -> dict[str, str]:
    answer = ask_version(
        ["elastix", "--version"],
        "Install Elastix (`apt install elastix`, or from https://elastix.dev).",
    )
    settings = "Par0009" if parameters == "par0009" else str(ALGORITHM)
    return {"elastix": answer.split()[-1], "elastix settings": settings}


def register(fixed: Path, moving: Path, parameters: ParameterSet, folder: Path, job: Job) -> Warp:
    """Align two image files whose axes are at right angles, on one thread, in an empty folder."""
    argv: list[str | Path] = ["elastix", "-f", fixed, "-m", moving, "-out", folder, "-threads", "1"]
    stages = PAR0009 if parameters == "par0009" else _quick_stages(fixed, moving)
    for index, stage in enumerate(stages):
        path = folder / f"stage{index}.txt"
        path.write_text(_parameter_text(stage))
        argv += ["-p", path]
    job.run(argv)
    affine, splines = (job.output(folder / f"TransformParameters.{n}.txt") for n in (0, 1))
    return read_warp(affine, splines)


def read_warp(affine_file: Path, spline_file: Path) -> Warp:
    """The transform that Elastix composes of the two: the affine first, then the splines."""
    affine, splines = affine_file.read_text(), spline_file.read_text()
    terms = _numbers(affine, "TransformParameters")
    centre = _numbers(affine, "CenterOfRotationPoint")
    matrix = np.eye(4)
    matrix[:3, :3] = terms[:9].reshape(3, 3)
    matrix[:3, 3] = terms[9:] + centre - matrix[:3, :3] @ centre

    x, y, z = _numbers(splines, "GridSize").astype(int)
    shifts = _numbers(splines, "TransformParameters").reshape(3, z, y, x).transpose(0, 3, 2, 1)
    knots = np.eye(4)
    knots[:3, :3] = _numbers(splines, "GridDirection").reshape(3, 3).T
    knots[:3, :3] *= _numbers(splines, "GridSpacing")
    knots[:3, 3] = _numbers(splines, "GridOrigin")

    # The splines act after the affine and a Warp's field before it, so carry them back.
    back = _LPS @ np.linalg.inv(matrix)
    shifts = np.tensordot(back[:3, :3], shifts, axes=1)
    return spline_warp(Linear(_LPS @ matrix @ _LPS), shifts, back @ knots)


def _quick_stages(fixed: Path, moving: Path) -> list[Parameters]:
    return [
        {
            **stage,
            "NumberOfResolutions": len(levels_mm),
            "FixedImagePyramidSchedule": _shrink_factors(fixed, levels_mm),
            "MovingImagePyramidSchedule": _shrink_factors(moving, levels_mm),
        }
        for stage, levels_mm in QUICK
    ]


def _shrink_factors(image: Path, levels_mm: tuple[int, ...]) -> tuple[int, ...]:
    """For each level and axis, the power of two that brings the voxels nearest to that size."""
    spacing_mm = nib.Nifti1Image.from_filename(image).header.get_zooms()
    halvings = np.rint(np.log2(np.divide.outer(levels_mm, spacing_mm))).clip(0).astype(int)
    return tuple((2**halvings).ravel())


def _parameter_text(parameters: Parameters) -> str:
    def spell(value: str | float | tuple[float, ...]) -> str:
        return f'"{value}"' if isinstance(value, str) else " ".join(map(str, np.atleast_1d(value)))

    return "".join(f"({key} {spell(value)})\n" for key, value in parameters.items())


def _numbers(text: str, key: str) -> Array:
    return np.array(re.findall(rf"\({key} ([^)]*)\)", text)[0].split(), dtype=np.float64)
