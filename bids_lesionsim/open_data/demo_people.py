"""Synthetic people: the ICBM152 brain, deformed at random, with or without made-up lesions."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from bids_lesionsim.anatomy.structures import (
    CEREBRAL_WHITE_MATTER,
    LATERAL_VENTRICLES,
    PAPER_VALUES,
)
from bids_lesionsim.anatomy.template import template_brain, template_labels
from bids_lesionsim.augmentation.noise import smooth_noise
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels, Mask

_MARGIN_MM = 8.0
_LATTICE_MM = 6.0
_WARP_MM = 1.8
_VENTRICLE_CENTRE_MM = (0.0, -12.0, 18.0)
_VENTRICLE_REACH_MM = 22.0
_WHITE_MATTER_LEVEL = 800.0
_NOISE_SD = 0.015 * _WHITE_MATTER_LEVEL
_BIAS_SD = 0.02
_WHITE_MATTER = (*CEREBRAL_WHITE_MATTER, 77)  # FreeSurfer marks its darker parts as 77.
_LESION_CONTRAST = (0.6, 0.78)


@dataclass(frozen=True)
class Person:
    """`t1w` is skull-stripped. `labels` has FreeSurfer's values, and ignores lesions."""

    t1w: Image
    labels: Labels
    lesions: Mask


def make_person(rng: np.random.Generator, spacing_mm: float, load_ml: float = 0.0) -> Person:
    brain, labels = _template(spacing_mm)
    grid, lattice = _respaced(brain.grid, spacing_mm), _respaced(brain.grid, _LATTICE_MM)
    pose, warp = _random_pose(rng), (_random_warp(rng, lattice), lattice)
    labels = resample(labels, grid, pose, warp)
    t1w = resample(brain, grid, pose, warp).data
    inside = ndimage.binary_fill_holes(t1w > 0.15 * _WHITE_MATTER_LEVEL)

    lesions = np.zeros(grid.shape, bool)
    if load_ml:
        lesions = _draw_lesions(rng, labels, load_ml)
        t1w = t1w * _lesion_contrast(rng, lesions, spacing_mm)
    bias = resample(Image(smooth_noise(lattice, 40.0, rng), lattice), grid).data
    t1w = t1w * (1 + _BIAS_SD * bias) + _NOISE_SD * rng.standard_normal(grid.shape, np.float32)
    t1w = np.rint(np.maximum(t1w * rng.uniform(0.8, 1.2), 1)) * inside
    return Person(Image(t1w, grid), labels, Mask(lesions, grid))


@cache
def _template(spacing_mm: float) -> tuple[Image, Labels]:
    """The template, cropped, and blurred as a scan of this spacing would be."""
    brain = template_brain()
    box = brain.grid.box_around(brain.data > 0, _MARGIN_MM)
    brain, labels = brain.crop(box), template_labels().crop(box)
    values = labels.data
    # The labels were drawn on another version of the template. Pulling each deep label's
    # voxels towards their median puts the image's edges where the labels have theirs.
    data = brain.data * np.float32(_WHITE_MATTER_LEVEL / np.median(brain.data[values == 2]))
    deep = np.flatnonzero(np.isin(values, PAPER_VALUES + LATERAL_VENTRICLES, kind="table"))
    deep_values, voxels = values.ravel()[deep], data.ravel()
    for value in np.unique(deep_values):
        own = deep[deep_values == value]
        voxels[own] = (voxels[own] + 2 * np.median(voxels[own])) / 3
    blurred = ndimage.gaussian_filter(data, 0.3 * spacing_mm, truncate=2.0)
    return brain.with_data(blurred), labels


def _respaced(grid: Grid, spacing_mm: float) -> Grid:
    """Cover a 1 mm grid with voxels of another size."""
    x, y, z = (int(np.ceil(size / spacing_mm)) + 1 for size in grid.shape)
    return Grid((x, y, z), grid.affine @ np.diag([spacing_mm] * 3 + [1.0]))


def _random_pose(rng: np.random.Generator) -> Array:
    """A head that is a little smaller than the template, which is large, and not quite straight."""
    pose = np.eye(4)
    pose[:3, :3] = euler2mat(*np.radians(rng.uniform(-4, 4, 3))) * rng.uniform(1.03, 1.13, 3)
    pose[:3, 3] = rng.uniform(-3, 3, 3)
    return pose


def _random_warp(rng: np.random.Generator, lattice: Grid) -> Array:
    """Displacements in mm: smooth noise, and ventricles that swell or shrink."""
    warp = _WARP_MM * np.stack([smooth_noise(lattice, 14.0, rng) for _ in range(3)])
    outward = lattice.to_world(np.moveaxis(np.indices(lattice.shape), 0, -1)) - _VENTRICLE_CENTRE_MM
    reach = np.exp(-(outward**2).sum(axis=-1) / (2 * _VENTRICLE_REACH_MM**2))
    swelling = rng.uniform(-0.05, 0.2) * reach * np.moveaxis(outward, -1, 0)
    return np.ascontiguousarray(warp - swelling, np.float32)


def _draw_lesions(rng: np.random.Generator, labels: Labels, load_ml: float) -> Array:
    """Ragged balls of white matter: half against the ventricles, the rest further out."""
    white = np.isin(labels.data, _WHITE_MATTER, kind="table")
    box = labels.grid.box_around(white)
    grid, white = labels.grid.crop(box), white[box]
    not_ventricle = ~np.isin(labels.data[box], LATERAL_VENTRICLES[:2])
    distance_mm = ndimage.distance_transform_edt(not_ventricle, grid.spacing_mm)[white]
    is_deep = ndimage.binary_erosion(white)[white]
    points = grid.to_world(np.argwhere(white))

    count = 3 + round(2 * load_ml**0.5)
    periventricular = rng.choice(points[distance_mm <= 4], count)
    further_out = rng.choice(points[is_deep & (distance_mm > 10) & (distance_mm < 25)], count)
    radii = np.concatenate([rng.uniform(1, 2, count), rng.uniform(0.7, 1.1, count)])
    reach = np.full(len(points), np.inf)
    for centre, radius in zip([*periventricular, *further_out], radii, strict=True):
        reach = np.minimum(reach, np.linalg.norm(points - centre, axis=1) / radius)
    reach *= np.exp(0.15 * smooth_noise(grid, 3.0, rng)[white])

    # The radii are relative: all lesions grow together until they make up the load.
    size = round(1000 * load_ml / grid.voxel_mm3)
    lesions = np.zeros(labels.grid.shape, bool)
    lesions[box][white] = reach < np.partition(reach, size)[size]
    return lesions


def _lesion_contrast(rng: np.random.Generator, lesions: Array, spacing_mm: float) -> Array:
    """A factor for each voxel: each lesion has its own darkness, and fades at its edge."""
    numbers, count = ndimage.label(lesions, np.ones((3, 3, 3)))
    factors = np.append(1.0, rng.uniform(*_LESION_CONTRAST, count)).astype(np.float32)
    return ndimage.gaussian_filter(factors[numbers], 0.7 / spacing_mm)
