"""Second visits made from a scan: known changes of the brain, and what a scanner adds."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_lesionsim.augmentation.deformation import swelling
from bids_lesionsim.augmentation.noise import smooth_noise
from bids_lesionsim.imaging.filters import gaussian, ramp
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.registration.transforms import Linear, Warp


def loss_by_swelling(truth: Labels, values: Sequence[int], loss: float) -> Warp:
    """Each structure shrinks, and all around it gives way."""
    return swelling(-loss * np.isin(truth.data, values), truth.grid)


def loss_by_scaling(truth: Labels, values: Sequence[int], loss: float) -> Warp:
    """Each structure is scaled about its centre, and the 4 mm around it take up the difference."""
    grid = truth.grid
    displacement_mm = np.zeros((3, *grid.shape), np.float32)
    for value in values:
        box = grid.box_around(truth.data == value, 6)
        inside, part = truth.data[box] == value, grid.crop(box)
        fade = 1 - ramp(ndimage.distance_transform_edt(~inside, grid.spacing_mm), 1, 5)
        points_mm = part.to_world(np.moveaxis(np.indices(part.shape), 0, -1))
        offsets_mm = np.moveaxis(points_mm - points_mm[inside].mean(axis=0), -1, 0)
        displacement_mm[:, *box] += loss / 3 * fade * offsets_mm
    return Warp(Linear(np.eye(4)), displacement_mm, grid)


def _repositioning(grid: Grid, rng: np.random.Generator) -> Linear:
    """A turn of some degrees, a shift, and gradients that are 0.15% off along each axis."""
    centre_mm = grid.to_world(np.divide(grid.shape, 2))
    matrix = np.eye(4)
    turn = Rotation.from_euler("xyz", rng.normal(0, (3, 1.5, 1.5)), degrees=True)
    matrix[:3, :3] = turn.as_matrix() * rng.normal(1, 0.0015, 3)
    matrix[:3, 3] = centre_mm - matrix[:3, :3] @ centre_mm + rng.uniform(-1, 1, 3)
    return Linear(matrix)


def deformed(image: Image, warp: Warp) -> Image:
    """By cubic splines: linear interpolation would move fine detail less than it is told to."""
    grid = image.grid
    kept = warp.pull(image, grid).data != 0
    voxels = grid.to_voxels(warp.map_points(grid.to_world(np.argwhere(kept))))
    data = np.zeros(grid.shape, np.float32)
    data[kept] = ndimage.map_coordinates(image.data, voxels.T, order=3)
    return image.with_data(data)


def rescanned(
    image: Image, rng: np.random.Generator, noise: float = 0.015, *, moved: bool = True
) -> Image:
    """With new noise, shading, ghosts of motion, and slightly other contrast and blur."""
    if moved:
        image = deformed(image, Warp.from_linear(_repositioning(image.grid, rng), image.grid))
    grid, shown = image.grid, image.data != 0
    white = np.percentile(image.data[shown], 85)
    data = gaussian(image.data / white, rng.uniform(0, 0.45, 3)).clip(0) ** rng.normal(1, 0.02)
    data += 0.3 * noise * (np.roll(data, rng.integers(3, 12), axis=1) - data)
    x, y, z = np.ix_(*(np.linspace(-1, 1, size, dtype=np.float32) for size in grid.shape))
    for term in (x, y, z, x * x, y * y, z * z, x * y * z):
        data *= 1 + np.float32(rng.normal(0, 0.04)) * term
    for size_mm, share in ((0.3, 1), (1.2, 0.3), (4, 0.2)):
        data += share * noise * smooth_noise(grid, size_mm, rng)
    return image.with_data(white * np.abs(data) * shown)


def spin_echo(image: Image) -> Image:
    """The contrast of a clinical spin echo: CSF at 0.45 of white matter, and grey at 0.88."""
    white = np.percentile(image.data[image.data > 0], 85)
    curve = (0, 0.2, 0.65, 1, 2), (0.35, 0.45, 0.88, 1, 1.3)
    return image.with_data(white * np.interp(image.data / white, *curve) * (image.data != 0))
