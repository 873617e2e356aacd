"""Judges a scan, whatever will segment it: is it an upright T1w brain, whole and sharp?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from bids_lesionsim.anatomy import coverage
from bids_lesionsim.anatomy.brain import find_brain, is_stripped
from bids_lesionsim.anatomy.motion import motion_findings
from bids_lesionsim.anatomy.template_fit import TemplateFit
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.imaging.zero_level import with_true_zero
from bids_lesionsim.model.findings import Finding
from bids_lesionsim.registration.protocol import RegistrationInput

ALGORITHM = 1

# Real T1w scans reach 0.5 and 0.3. Turned over they stay under 0.35; FLAIR and T2w, under 0.05.
_LEAST_SHAPE_CORRELATION, _LEAST_TISSUE_CORRELATION = 0.42, 0.15
# A header that confuses two axes turns the brain by 90 degrees.
_LARGEST_TURN_DEG = 65
# Against the template, which is large. Real brains have 0.55 to 1.1, and are stretched up to 1.2.
_BRAIN_SIZES, _LARGEST_STRETCH = (0.45, 1.25), 1.27
_CUT_MARGIN_MM = 8.0
_FLIPS = {"upside down": (2,), "back to front": (1,), "upside down and back to front": (1, 2)}
_CORRECT_HEADER = "Convert the scan again, or correct its orientation."


@dataclass(frozen=True)
class ScanQuality:
    """`to_template` maps the scan's voxel indices to the template's world.

    `out_of_view` names the structures that are cut; so is any other that reaches a `cut_faces`.
    """

    findings: Sequence[Finding]
    to_template: Sequence[Sequence[float]] = ()
    cut_faces: Sequence[coverage.Face] = ()
    out_of_view: Sequence[str] = ()

    @classmethod
    def failed(cls, reason: str) -> "ScanQuality":
        return cls([Finding("failure", reason)])

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "ScanQuality":
        return cls(**{**content, "findings": [Finding.from_json(f) for f in content["findings"]]})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def assess_scan(t1w: Image, lesions: Mask | None = None, brain: Mask | None = None) -> ScanQuality:
    """Without a `brain` mask, the brain is found as `fusion` finds it."""
    # A header's tilt says nothing about the anatomy.
    grid = t1w.grid.squared()
    image = Image(with_true_zero(t1w, lesions).data, grid)
    lesions = lesions and Mask(lesions.data, grid)
    try:
        brain = Mask((brain or find_brain(image, lesions)).data, grid)
        shown = image.data != 0 if lesions is None else (image.data != 0) | lesions.data
        seen = brain.with_data(brain.data & shown)
        faces = coverage.cut_faces(seen, stripped=is_stripped(image))
        scan = RegistrationInput(image, brain, lesions)
        fit = TemplateFit.of(scan, partial(_is_at_cut, faces, grid))
    except InputError as error:
        return ScanQuality.failed(str(error))
    if reason := _why_no_upright_t1w(scan, fit):
        return ScanQuality.failed(reason)
    return ScanQuality(
        [*_size_findings(fit), *motion_findings(scan, fit)],
        (fit.affine.matrix @ grid.affine).tolist(),
        faces,
        sorted(coverage.out_of_view(seen, faces, fit.affine)),
    )


def _is_at_cut(faces: Sequence[coverage.Face], grid: Grid, points_mm: Array) -> Array:
    """A cut looks like the brain's surface, and would squeeze the template to fit."""
    return coverage.near_faces(grid.to_voxels(points_mm), faces, _CUT_MARGIN_MM)


def _why_no_upright_t1w(scan: RegistrationInput, fit: TemplateFit) -> str:
    if _is_t1w(fit):
        left, _, right = np.linalg.svd(fit.affine.matrix[:3, :3])
        turn_deg = np.degrees(Rotation.from_matrix(left @ right).magnitude())
        if turn_deg <= _LARGEST_TURN_DEG:
            return ""
        return f"The scan's header turns the brain by {turn_deg:.0f} degrees. {_CORRECT_HEADER}"
    for how, axes in _FLIPS.items():
        image = scan.image.with_data(np.flip(scan.image.data, axes))
        brain = scan.brain.with_data(np.flip(scan.brain.data, axes))
        if _is_t1w(TemplateFit.of(RegistrationInput(image, brain))):
            return f"The scan's header has the brain {how}. {_CORRECT_HEADER}"
    return (
        "The scan does not look like a T1w image of a brain, with grey matter darker than white "
        "and CSF darkest. If it is a FLAIR, T2w or PDw image, give the T1w; if not, check "
        "the orientation in its header."
    )


def _is_t1w(fit: TemplateFit) -> bool:
    return (
        np.linalg.det(fit.affine.matrix) > 0
        and fit.shape_correlation() >= _LEAST_SHAPE_CORRELATION
        and fit.tissue_correlation() >= _LEAST_TISSUE_CORRELATION
    )


def _size_findings(fit: TemplateFit) -> Iterator[Finding]:
    scales = np.linalg.svd(fit.affine.matrix[:3, :3], compute_uv=False)
    size, stretch = 1 / scales.prod(), scales.max() / scales.min()
    remedy = "Check the voxel size in the header: every volume is wrong if it is."
    if stretch > _LARGEST_STRETCH:
        shape = f"The brain is stretched or squeezed by {stretch - 1:.0%} along one axis."
        yield Finding("doubt", f"{shape} {remedy}")
    elif not _BRAIN_SIZES[0] <= size <= _BRAIN_SIZES[1]:
        yield Finding("doubt", f"The brain has {size:.0%} of the template's volume. {remedy}")
