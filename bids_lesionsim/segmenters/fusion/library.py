"""Atlases, each prepared once and on its own, and kept in the cache.

Every atlas is registered to one fixed template. A scan then needs a single registration from
scratch, and leaving a person's atlases out leaks nothing of them.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache as memoise
from pathlib import Path
from typing import TypeVar

import numpy as np

from bids_lesionsim import store
from bids_lesionsim.anatomy import brain
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.anatomy.structures import (
    LATERAL_VENTRICLES,
    LEFT_RIGHT_VALUES,
    VENTRICLES,
    only_structures,
    volumes_mm3,
)
from bids_lesionsim.anatomy.template import template_labels, template_scan
from bids_lesionsim.errors import InputError, MissingInputError
from bids_lesionsim.imaging.bias_field import bias_field_of
from bids_lesionsim.imaging.filters import double, halve, ramp
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.header import read_header
from bids_lesionsim.imaging.io import read_image, read_mask
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels, Mask, Volume
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.registration.affine import fit_affine
from bids_lesionsim.registration.nonrigid import fit_nonrigid
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.registration.working import (
    WorkingScan,
    halved,
    working_scan,
    working_spacing_mm,
)
from bids_lesionsim.segmenters.fusion.cache import Arrays, cached
from bids_lesionsim.segmenters.fusion.normalisation import csf_level

V = TypeVar("V", bound=Volume)

# Steps of brightness from 0 to that of white matter, where a byte holds it.
_LEVELS = 200
_DARKEST_WHITE = 0.88
_CSF_TO_GREY = (0.4, 0.6)
_MIRROR = np.diag([-1.0, 1.0, 1.0, 1.0])
_OTHER_SIDE = np.arange(256, dtype=Labels.dtype)
_OTHER_SIDE[np.array(LEFT_RIGHT_VALUES)] = np.fliplr(LEFT_RIGHT_VALUES)


@dataclass(frozen=True)
class LabelledBrain:
    scan: WorkingScan
    labels: Labels

    def mirrored(self) -> "LabelledBrain":
        """A brain that nobody has, but anybody might. The image's voxels are shared."""
        scan = WorkingScan(_mirrored(self.scan.image), _mirrored(self.scan.trust))
        swapped = self.labels.with_data(_OTHER_SIDE.take(self.labels.data))
        return LabelledBrain(scan, _mirrored(swapped))


@dataclass(frozen=True)
class PreparedAtlas(LabelledBrain):
    from_template: Warp


@dataclass(frozen=True)
class Library:
    """Each atlas twice, as it is and mirrored, and what they have in common.

    `mean` and `structures`, the share of atlases with a structure in each cell, lie in the
    template's space. So does `csf`: the same share for each of `VENTRICLES`, then for other CSF.
    `template_ventricles` are known whatever the atlases label, and `csf_level` is measured there.
    """

    spacing_mm: float
    mean: WorkingScan
    structures: Image
    csf: tuple[Image, ...]
    template_ventricles: Image
    csf_level: float
    volumes_mm3: Array
    atlases: tuple[PreparedAtlas, ...]


def atlas_key(atlas: Atlas) -> list[object]:
    """All that a prepared atlas depends on."""
    files = filter(None, (atlas.t1w, atlas.labels.path, atlas.brain_mask))
    return [sorted(atlas.labels.scheme.items()), *map(store.file_fingerprint, files)]


def open_library(
    atlases: Sequence[Atlas], cache: Path, pool: Executor, spacing_mm: float | None = None
) -> Library:
    """By default, work is done at the finest atlas's resolution: no label is known more finely."""
    if not atlases:
        raise MissingInputError("`fusion` and `+fill` need atlases. Give them with --atlas-dir.")
    spacing_mm = spacing_mm or min(
        _spacing_mm(a.t1w, store.file_fingerprint(a.t1w)) for a in atlases
    )
    packed = cached(cache, ["template", spacing_mm], lambda: _template(spacing_mm))
    template = _unpack(packed)

    def load(atlas: Atlas) -> Arrays:
        key = [spacing_mm, *atlas_key(atlas)]
        return cached(cache, key, lambda: _prepare(atlas, template, spacing_mm))

    loaded = list(pool.map(load, atlases))

    def mean(name: str, among: Sequence[Arrays] = loaded) -> Array:
        total = np.zeros(loaded[0][name].shape, np.float32)
        for arrays in among:
            total += arrays[name]
        return total / max(len(among), 1)

    with_ventricles = [arrays for arrays in loaded if arrays["has-ventricles"]]

    image = template.image.with_data(mean("in-template") / _LEVELS)
    return Library(
        spacing_mm,
        WorkingScan(image, template.trust),
        template.trust.with_data(mean("structures-in-template")),
        tuple(map(template.trust.with_data, mean("csf-in-template", with_ventricles) / _LEVELS)),
        template.trust.with_data(packed["ventricles"]),
        csf_level(image, double(packed["ventricles"] > 0)),
        mean("volumes"),
        tuple(side for arrays in loaded for side in _both_sides(arrays, template.trust.grid)),
    )


@memoise
def _spacing_mm(t1w: Path, _fingerprint: str) -> float:
    return working_spacing_mm(read_header(t1w).grid)


def _both_sides(arrays: Arrays, cells: Grid) -> Iterator[PreparedAtlas]:
    labels = Labels(arrays["labels"], Grid(arrays["labels"].shape, arrays["labels-affine"]))
    original = LabelledBrain(_unpack(arrays), labels)
    for side, matrix, field in zip(
        (original, original.mirrored()), arrays["linears"], arrays["displacements"], strict=True
    ):
        yield PreparedAtlas(side.scan, side.labels, Warp(Linear(matrix), field, cells))


def _template(spacing_mm: float) -> Arrays:
    scan, labels = working_scan(template_scan(), spacing_mm), template_labels()
    ventricles = Image(np.isin(labels.data, LATERAL_VENTRICLES), labels.grid)
    return {**_pack(scan), "ventricles": halve(resample(ventricles, scan.image.grid).data)}


def _prepare(atlas: Atlas, template: WorkingScan, spacing_mm: float) -> Arrays:
    t1w = read_image(atlas.t1w)
    all_labels = read_structures(atlas.labels, t1w.grid)
    labels = only_structures(all_labels)
    if not labels.data.any():
        raise InputError(f"{atlas.labels.path} holds none of the 15 structures. Check dseg.tsv.")
    if atlas.brain_mask:
        mask = resample(read_mask(atlas.brain_mask), t1w.grid)
    else:
        mask = brain.find_brain(t1w)
    scan = _bias_corrected(working_scan(RegistrationInput(t1w, mask), spacing_mm).image)
    carried = resample(labels, scan.image.grid)
    original = LabelledBrain(scan, carried.crop(carried.grid.box_around(carried.data)))
    fixed = template.pyramid()
    whole = LabelledBrain(scan, resample(all_labels, scan.image.grid))
    warps, images, structures, csf = [], [], [], []
    for side in (whole, whole.mirrored()):
        moving = side.scan.pyramid()
        warp = fit_nonrigid(fixed, moving, fit_affine(fixed[-1], moving[-1]))
        warps.append(warp)
        images.append(warp.pull(side.scan.image, template.image.grid).data)
        structures.append(warp.pull(only_structures(side.labels), template.trust.grid).data > 0)
        csf.append([warp.pull(share, template.trust.grid).data for share in _csf_shares(side)])
    return {
        **_pack(scan),
        "labels": original.labels.data,
        "labels-affine": original.labels.grid.affine,
        "volumes": volumes_mm3(labels),
        "in-template": np.rint(np.mean(images, axis=0) * _LEVELS).clip(0, 255).astype(np.uint8),
        "structures-in-template": np.mean(structures, axis=0, dtype=np.float32),
        "csf-in-template": np.rint(np.mean(csf, axis=0) * _LEVELS).astype(np.uint8),
        "has-ventricles": volumes_mm3(all_labels, VENTRICLES).any(keepdims=True),
        "linears": np.stack([warp.linear.matrix for warp in warps]),
        "displacements": np.stack([warp.displacement_mm for warp in warps]),
    }


def _csf_shares(brain: LabelledBrain) -> Iterator[Image]:
    """How much of each cell is each of `VENTRICLES`, and last, other CSF."""
    image, labels = brain.scan.image, brain.labels.data
    other = np.maximum(1 - ramp(image.data, *_CSF_TO_GREY), np.isin(labels, LATERAL_VENTRICLES))
    for ventricle in VENTRICLES:
        inside = np.isin(labels, ventricle.values)
        other[inside] = 0
        yield halved(image.with_data(inside))
    yield halved(image.with_data(other))


def _bias_corrected(image: Image) -> WorkingScan:
    """Scans take their bias field from the atlases, so these are rid of their own first."""
    for _ in range(3):
        white = Mask(image.data > _DARKEST_WHITE, image.grid)
        image = image.with_data(image.data / bias_field_of(image, white).data)
    return WorkingScan.trusted(image)


def _mirrored(volume: V) -> V:
    return type(volume)(volume.data, Grid(volume.grid.shape, _MIRROR @ volume.grid.affine))


def _pack(scan: WorkingScan) -> Arrays:
    return {"image": scan.image.data, "affine": scan.image.grid.affine}


def _unpack(arrays: Arrays) -> WorkingScan:
    return WorkingScan.trusted(
        Image(arrays["image"], Grid(arrays["image"].shape, arrays["affine"]))
    )
