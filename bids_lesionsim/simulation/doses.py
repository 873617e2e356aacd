"""Smaller versions of a donor's pattern of lesions, as earlier visits would have shown it."""

from dataclasses import replace

import numpy as np

from bids_lesionsim.imaging.filters import gaussian, weighted_gaussian
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation.blending import Outline, Patch, blurred_mask
from bids_lesionsim.simulation.placement import Placement
from bids_lesionsim.simulation.preparation import T1W, PreparedScan
from bids_lesionsim.store import derive_seed

# Enough to make a core of a dark region, and not of one noisy voxel.
_CORE_SIGMA_MM = 2.0
# Cores compete with those this near, so that a dose is spread over the whole pattern.
_REGION_SIGMA_MM = 8.0
# At 1, faint regions would grow as early as dark ones, and a small dose would be mere specks.
_LEVELLING = 0.75
# A part of a lesion ends as a whole one does: in an edge, and then a wide faint surround.
_EDGE_SIGMA_MM, _SURROUND_SIGMA_MM, _SURROUND_SHARE = 0.7, 2.5, 0.35
# A rater's outline takes in the faint rim, down to this share of the lesion's full darkness.
_DRAWN_FROM = 0.2


def take_dose(
    placement: Placement, dose_ml: float, settings: Settings
) -> tuple[list[Patch], list[Outline]]:
    """The patches of a dose and their drawn outlines; all of them, if the donor has too little.

    Voxels are taken in one order whatever the dose, so a dose holds every smaller one.
    """
    host = placement.host
    voxels = [_flat_indices(patch, host) for patch in placement.patches]
    onsets = _onsets(placement, voxels, settings)
    latest = _onset_at(round(1000 * dose_ml / host.grid.voxel_mm3), voxels, onsets)
    whole = {outline.lesion: outline for outline in placement.outlines}
    patches, outlines = [], []
    for patch, onset in zip(placement.patches, onsets, strict=True):
        outline = whole.pop(patch.lesion)
        if onset.min() > latest:
            continue
        if onset.max() > latest:
            part = patch.mask.data.copy()
            part[patch.mask.data] = onset <= latest
            patch, outline = _shrunk(patch, outline, patch.mask.with_data(part), host, settings)
        patches.append(patch)
        outlines.append(outline)
    # Lesions that are drawn but not placed join the outlines at the same rate.
    outlines += [o for o in whole.values() if _chance(placement, o.lesion, settings) <= latest]
    return patches, outlines


def _onsets(placement: Placement, voxels: list[Array], settings: Settings) -> list[Array]:
    """For each patch's voxels, the share of the whole load at which they appear."""
    host = placement.host
    depths = np.concatenate(
        [
            _depths(patch, host) * (1 + _chance(placement, patch.lesion, settings) / 2)
            for patch in placement.patches
        ]
    )
    # Ranked within each hemisphere, so that both grow in step.
    left = _is_left(np.concatenate(voxels), host.brain)
    shares = np.empty(len(depths))
    for side in map(np.flatnonzero, (left, ~left)):
        order = side[np.argsort(-depths[side], kind="stable")]
        shares[order] = np.arange(1, len(side) + 1) / len(side)
    # A lesion appears only once it is above the size floor.
    floor = int(settings.min_lesion_mm3 / host.grid.voxel_mm3 + 1e-3)
    onsets = np.split(shares, np.cumsum([len(each) for each in voxels])[:-1])
    return [onset.clip(np.sort(onset)[: floor + 1][-1]) for onset in onsets]


def _onset_at(n_voxels: int, voxels: list[Array], onsets: list[Array]) -> float:
    """The onset by which the load is nearest to `n_voxels`. Lesions that collide count once."""
    times = np.concatenate(onsets)
    order = times.argsort()
    firsts = np.unique(np.concatenate(voxels)[order], return_index=True)[1]
    steps, counts = np.unique(times[order][firsts], return_counts=True)
    nearest = np.abs(counts.cumsum() - n_voxels).argmin()
    return 1.0 if nearest == len(steps) - 1 else float(steps[nearest])


def _depths(patch: Patch, host: PreparedScan) -> Array:
    """High in a lesion's thick, dark cores."""
    inside, spacing_mm = patch.mask.data, patch.mask.grid.spacing_mm
    healthy = host.images[T1W].data[patch.box]
    darkness = (1 - patch.values[T1W] / np.median(healthy[inside])).clip(0.05) * inside
    # CSF does not count as outside, so a core may stay on the ventricle's wall.
    core = weighted_gaussian(darkness, host.parenchyma.data[patch.box], _CORE_SIGMA_MM / spacing_mm)
    # So wide a mean needs no fine grid.
    step = np.maximum(_CORE_SIGMA_MM / spacing_mm, 1).astype(int)
    cells = tuple((np.argwhere(inside) // step).T)
    sums = np.zeros((2, *(np.array(inside.shape) // step + 1)), np.float32)
    np.add.at(sums[0], cells, core[inside])
    np.add.at(sums[1], cells, np.float32(1))
    total, count = gaussian(sums, _REGION_SIGMA_MM / (step * spacing_mm))
    return core[inside] / (total[cells] / count[cells]) ** _LEVELLING


def _shrunk(
    patch: Patch, outline: Outline, part: Mask, host: PreparedScan, settings: Settings
) -> tuple[Patch, Outline]:
    """The patch faded away from a part of it, and the outline that would be drawn around that."""
    spacing_mm = part.grid.spacing_mm
    masks = np.stack([part.data, patch.mask.data])
    near_part, near_whole = (1 - _SURROUND_SHARE) * gaussian(
        masks, _EDGE_SIGMA_MM / spacing_mm
    ) + _SURROUND_SHARE * gaussian(masks, _SURROUND_SIGMA_MM / spacing_mm)
    fade = near_part / (near_whole + 1e-4)
    drawn = part.data | (outline.mask.data & (fade >= _DRAWN_FROM))
    if settings.matching == "local":
        weights = patch.weights * fade
    else:
        weights = blurred_mask(part, patch.box, host, settings)
    return replace(patch, mask=part, weights=weights), replace(outline, mask=part.with_data(drawn))


def _chance(placement: Placement, lesion: int, settings: Settings) -> float:
    """From 0 to 1. It depends on the seed and the donor alone, so it is the same in every host."""
    seed = derive_seed(settings.random_seed, placement.donor, str(lesion))
    return float(np.random.default_rng(seed).random())


def _flat_indices(patch: Patch, host: PreparedScan) -> Array:
    voxels = np.argwhere(patch.mask.data) + [axis.start for axis in patch.box]
    return np.asarray(np.ravel_multi_index(voxels.T, host.grid.shape))


def _is_left(flat_indices: Array, brain: Mask) -> Array:
    """Left of the brain's centre."""
    grid = brain.grid
    voxels = np.column_stack(np.unravel_index(flat_indices, grid.shape))
    centre = 3 * np.argwhere(brain.data[::3, ::3, ::3]).mean(axis=0)
    return grid.to_world(voxels)[:, 0] < grid.to_world(centre)[0]
