"""The estimated total intracranial volume (eTIV): the template's, scaled to fit the skull.

On a T1w scan, CSF and the skull's inner table are both dark, so the inner surface cannot be seen.
The outer surface can, and it too stays where it is when the brain shrinks.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from bids_lesionsim.anatomy.brain_model import head_model, sample_in_view
from bids_lesionsim.anatomy.brain_outline import neighbour_weights, outline_points
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Array, map_points
from bids_lesionsim.imaging.volume import Image

ALGORITHM = 1

# Set so that the ICBM152 head gets 1,948 ml, which is FreeSurfer's eTIV for a head of MNI size.
_MODEL_MM3 = 1960e3
# From the brain's outline to the skull's outer surface, in the ICBM152 head: at the sides, and
# what the top, and the front and back, add to that.
_SIDE_MM, _TOP_MM, _ENDS_MM = 4.4, 4.5, 1.6

_STEP_MM = 0.5
_INWARDS_MM = np.arange(36, -16, -_STEP_MM)
_BRAIN_FROM_MM, _THINNEST_SCALP_MM = -6.0, 4.0
# Where the brain beneath is 1. Fat counts as no brighter than muscle.
_AIR, _MUSCLE = 0.3, 0.8
_BONE_OVER_SCALP = 0.55
_COARSEST_MM = 2.1
_OUTLIER_MM = 3.0
# The level of the skull's floor, in the model.
_FLOOR_MM = -30.0
# Where the top is not seen, the height is stretched as the width and the length are.
_PROPORTIONS, _PROPORTIONS_WEIGHT = np.array([0, 0, -0.5, -0.5, 1]), 600.0
_LEAST_SHARE_OF_A_SIDE, _LEAST_BRAIN_IN_VIEW = 0.25, 0.95


@dataclass(frozen=True)
class _Vault:
    """Rays along the normals of the model's outline. `near` and `around` average over them."""

    points_mm: Array
    normals: Array
    skull_mm: Array
    near: sparse.csr_array
    around: sparse.csr_array


def intracranial_volume_mm3(head: Image, pose: Array) -> float:
    """`pose` maps the head model's world to the scan's. Raises InputError if no skull is seen."""
    vault = _vault()
    if _brain_in_view(head, pose) < _LEAST_BRAIN_IN_VIEW:
        raise InputError("eTIV is n/a: the field of view leaves out too much of the head.")
    stretches, fitted = _fit(vault, _outer_table_mm(head, pose, vault) - vault.skull_mm)
    x, y, _ = vault.normals.T
    if min(fitted[side > 0.7].mean() for side in (x, -x, y, -y)) < _LEAST_SHARE_OF_A_SIDE:
        raise InputError(
            "eTIV is n/a: the skull is not seen on every side, beneath a scalp in dark air."
        )
    return _MODEL_MM3 * float(np.linalg.det(pose[:3, :3]) * stretches.prod())


@cache
def _vault() -> _Vault:
    points_mm, normals = outline_points(head_model().distance_mm)
    # Above the brows, the ears and the neck's muscles.
    above = (points_mm[:, 2] > 0.2 * points_mm[:, 1] - 22) & (normals[:, 2] > -0.3)
    points_mm, normals = points_mm[above][::2], normals[above][::2]
    skull_mm = _SIDE_MM + _TOP_MM * normals[:, 2] + _ENDS_MM * normals[:, 1] ** 2
    tree = KDTree(points_mm)
    return _Vault(
        points_mm, normals, skull_mm, neighbour_weights(tree, 2.5), neighbour_weights(tree, 10.0)
    )


def _brain_in_view(head: Image, pose: Array) -> float:
    distance = head_model().distance_mm
    points_mm = distance.grid.to_world(2 * np.argwhere(distance.data[::2, ::2, ::2] < 0))
    return float(np.mean(sample_in_view(head, map_points(pose, points_mm)) > 0))


def _outer_table_mm(head: Image, pose: Array, vault: _Vault) -> Array:
    """How far out each ray, coming from the air, leaves the scalp for bone; NaN if it does not.

    From the brain's side it would meet dura and marrow first, which are bright in some scans only.
    """
    rays_mm = vault.points_mm[:, None] + _INWARDS_MM[:, None] * vault.normals[:, None]
    values = sample_in_view(head, map_points(pose, rays_mm))
    seen, values = np.isfinite(values), np.nan_to_num(values)
    brightest = values[:, _INWARDS_MM < _BRAIN_FROM_MM].max(axis=1)
    brain = vault.around @ brightest / (vault.around @ seen[:, -1] + 1e-6) + 1e-6
    profiles = np.minimum(
        vault.near @ values / (vault.near @ seen + 1e-6) / brain[:, None], _MUSCLE
    )

    in_head = np.maximum.accumulate(profiles, axis=1) > _AIR
    steps_in_head = np.cumsum(in_head, axis=1)
    scalp = np.cumsum(profiles * in_head, axis=1) / np.maximum(steps_in_head, 1)
    above_bone = profiles - _BONE_OVER_SCALP * scalp
    bone = (steps_in_head * _STEP_MM > _THINNEST_SCALP_MM) & (above_bone < 0)
    rays, first = np.arange(len(bone)), bone.argmax(axis=1)
    inner, outer = above_bone[rays, first], np.maximum(above_bone[rays, first - 1], 1e-9)
    found = bone.any(axis=1) & ~in_head[:, 0] & (_INWARDS_MM[first] > _BRAIN_FROM_MM)
    # Across thick slices, marrow and scalp run together.
    voxel_mm = np.linalg.norm(vault.normals @ pose[:3, :3].T @ head.grid.affine[:3, :3], axis=1)
    found &= voxel_mm < _COARSEST_MM * np.linalg.norm(vault.normals @ pose[:3, :3].T, axis=1)
    return np.where(found, _INWARDS_MM[first] + _STEP_MM * inner / (inner - outer), np.nan)


def _fit(vault: _Vault, misfits_mm: Array) -> tuple[Array, Array]:
    """The three stretches that take the model's skull to the scan's, and the rays that agree.

    The skull's floor cannot be told from air, so it stays where the brain, resting on it, puts it.
    """
    found, misfits_mm = np.isfinite(misfits_mm), np.nan_to_num(misfits_mm)
    surface_mm = vault.points_mm + vault.skull_mm[:, None] * vault.normals - (0, 0, _FLOOR_MM)
    # Shifts to the right and to the front, then a stretch along each axis.
    design = np.column_stack([vault.normals[:, :2], vault.normals * surface_mm])
    prior = _PROPORTIONS_WEIGHT * len(design) * np.outer(_PROPORTIONS, _PROPORTIONS)
    residuals_mm = misfits_mm - (np.median(misfits_mm[found]) if found.any() else 0)
    for _ in range(25):
        weighted = design.T * found / (1 + (residuals_mm / _OUTLIER_MM) ** 2) ** 2
        step = np.linalg.lstsq(weighted @ design + prior, weighted @ misfits_mm)[0]
        residuals_mm = misfits_mm - design @ step
    return 1 + step[2:], found & (np.abs(residuals_mm) < _OUTLIER_MM)
