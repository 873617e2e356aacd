"""Makes an old brain of a young one, as another scanner might have seen it.

Atlases are mostly young and patients' brains are not. The ranges are wide on purpose: they are
to span what age does, not to copy any one brain.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from bids_lesionsim.anatomy.structures import LEFT_RIGHT_VALUES, PAPER_VALUES
from bids_lesionsim.augmentation.deformation import growing, turning
from bids_lesionsim.augmentation.noise import smooth_noise
from bids_lesionsim.imaging.filters import double, gaussian, halve, ramp
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.registration.transforms import Warp
from bids_lesionsim.registration.working import cell_grid_of, halved

_BODIES, _TEMPORAL_HORNS, _THIRD_VENTRICLE = (4, 43), (5, 44), (14,)
_VENTRICLES = _BODIES + _TEMPORAL_HORNS + _THIRD_VENTRICLE
_LENTIFORM = (12, 51, 13, 52)
_OLD_VENTRICLES_MM3 = 90_000
_GROWTH_STEPS = 6
_TILTS_RADIANS = (0.1, 0.04, 0.04)
# On the scale where white matter is 1.
_CSF, _DARKEST_TISSUE, _FAINTEST = (0.12, 0.28), 0.4, 0.05


def aged(
    image: Image, labels: Labels, age: float, rng: np.random.Generator
) -> tuple[Image, Labels]:
    """`image` is a working scan's. Ventricles grow as they should only if `labels` has them."""
    age *= rng.uniform(0.7, 1.15)
    warp = _tilt(image.grid, rng).then(_atrophy(image, labels, age, rng))
    # Sharpened first, by about as much as resampling blurs.
    sharp = image.with_data(image.data + 0.6 * (image.data - gaussian(image.data, 0.6)))
    image, labels = warp.pull(sharp, image.grid), warp.pull(labels, image.grid)
    brain = image.data > _FAINTEST
    old = _rescanned(_dulled(image, labels, age, rng), rng)
    return image.with_data(old.data * brain), labels


def _atrophy(image: Image, labels: Labels, age: float, rng: np.random.Generator) -> Warp:
    """Ventricles and sulci grow at the tissue's expense."""
    young_mm3 = np.isin(labels.data, _BODIES).sum() * labels.grid.voxel_mm3
    logs = np.zeros(256, np.float32)
    logs[list(_BODIES)] = 1.4 * np.log(np.clip(_OLD_VENTRICLES_MM3 / (young_mm3 + 1), 2, 15))
    logs[list(_TEMPORAL_HORNS)] = rng.uniform(2, 5)
    logs[list(_THIRD_VENTRICLE)] = rng.uniform(1, 2.5)
    logs[list(PAPER_VALUES)] = -rng.uniform(0, 0.25)
    logs *= age
    dark = (image.data > 0) & (image.data < _DARKEST_TISSUE)
    sulci = np.float32(age * rng.uniform(0.5, 1.5)) * (dark & ~np.isin(labels.data, _VENTRICLES))
    total = halved(image.with_data(logs[labels.data] + sulci))
    cells = total.grid
    total = total.with_data(total.data * (1 + 0.15 * smooth_noise(cells, 12, rng)))
    tissue = halve((image.data > _DARKEST_TISSUE) & ~np.isin(labels.data, PAPER_VALUES))
    warp = growing(total, tissue, _GROWTH_STEPS)
    wobble_mm = np.stack([0.7 * smooth_noise(cells, 10, rng) for _ in range(3)])
    return Warp(warp.linear, warp.displacement_mm + wobble_mm, cells)


def _tilt(grid: Grid, rng: np.random.Generator) -> Warp:
    rotation = Rotation.from_rotvec(rng.normal(0, _TILTS_RADIANS))
    return Warp.from_linear(turning(rotation, grid), cell_grid_of(grid))


def _dulled(image: Image, labels: Labels, age: float, rng: np.random.Generator) -> Image:
    """White matter darkens, most by the ventricles; nuclei change intensity and fill with pores."""
    data, per_mm, cells = image.data, 1 / image.grid.spacing_mm, cell_grid_of(image.grid)
    # A thin ventricle is mostly partial volume, which stretching would turn into grey tissue.
    pure = gaussian(np.isin(labels.data, _VENTRICLES), 0.6) ** 2
    data = data + 0.85 * min(2 * age, 1) * pure * (rng.uniform(*_CSF) - data)

    structures = gaussian(np.isin(labels.data, PAPER_VALUES), 0.6)
    white = ramp(gaussian(data, 0.6), 0.72, 0.88) * (1 - structures)
    near = ramp(
        gaussian(halve(np.isin(labels.data, _BODIES)), rng.uniform(1.5, 3) * per_mm), 0, 0.3
    )
    caps = ramp(near * (1 + 0.5 * smooth_noise(cells, 6, rng)), 0.2, 1)
    data *= 1 - age * white * _smoothly_doubled(rng.uniform(0, 0.1) + rng.uniform(0, 0.3) * caps)

    # Confluent lesions can be darker than the caudate that they touch.
    patches = ramp(near + 0.35 * smooth_noise(cells, 4, rng), 0.55, 1.1) * (near > 0)
    level = np.float32(rng.uniform(0.55, 1))
    data -= min(2 * age, 1) * white * _smoothly_doubled(patches) * np.maximum(data - level, 0)

    gains = np.ones(256, np.float32)
    for pair in LEFT_RIGHT_VALUES:
        if pair[0] in PAPER_VALUES:
            gains[list(pair)] = rng.normal(1, 0.02 + 0.03 * age)
    data *= gaussian(gains[labels.data], per_mm)
    pores = ramp(smooth_noise(image.grid, (0.8, 0.8, 1.4), rng), 1.3, 2.6)
    data *= 1 - age * rng.uniform(0, 0.4) * pores * gaussian(
        np.isin(labels.data, _LENTIFORM), per_mm
    )
    return image.with_data(data)


def _rescanned(image: Image, rng: np.random.Generator) -> Image:
    """With another blur, contrast, bias field and noise: mostly a little, at times a lot."""
    strength = rng.uniform() ** 2
    blur = strength * rng.permutation(rng.uniform(0, (0.5, 0.5, 1)))
    data = gaussian(image.data, blur).clip(0) ** float(np.exp(rng.normal(0, 0.25 * strength)))
    data *= _smoothly_doubled(1 + 0.04 * strength * smooth_noise(cell_grid_of(image.grid), 25, rng))
    noise = rng.uniform(0.005, 0.015 + 0.025 * strength) * rng.standard_normal(data.shape)
    return image.with_data(np.maximum(data + noise, _FAINTEST))


def _smoothly_doubled(cells: Array) -> Array:
    return gaussian(double(cells), 0.8)
