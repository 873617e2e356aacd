"""What a scanner does to a scan: voxel size, position, bias field and noise."""

from typing import TypeVar

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_lesionsim.augmentation.deformation import turning
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Volume

V = TypeVar("V", bound=Volume)


def respaced(volume: V, spacing_mm: tuple[float, float, float]) -> V:
    """The same field of view in other voxels. A thick slice averages what it covers."""
    grid = volume.grid
    factors = np.array(spacing_mm) / grid.spacing_mm
    if isinstance(volume, Image) and factors.max() > 1:
        # The variance of a slab, less that of the voxels that it is made from.
        sigmas = np.sqrt(np.maximum(factors**2 - 1, 0) / 12)
        volume = volume.with_data(ndimage.gaussian_filter(volume.data, sigmas))
    x, y, z = np.rint(grid.shape / factors).astype(int).tolist()
    affine = grid.affine @ np.diag([*factors, 1])
    affine[:3, 3] = grid.to_world((factors - 1) / 2)
    return resample(volume, Grid((x, y, z), affine))


def padded(volume: V, widths: tuple[tuple[int, int], ...]) -> V:
    data = np.pad(volume.data, widths)
    affine = volume.grid.affine.copy()
    affine[:3, 3] = volume.grid.to_world([-before for before, _ in widths])
    return type(volume)(data, Grid(data.shape, affine))


def tilted(volume: V, degrees: tuple[float, float, float]) -> V:
    """The head turned inside the scanner, about the x, y and z axes. The header does not tell."""
    volume = padded(volume, ((20, 20),) * 3)
    rotation = Rotation.from_euler("xyz", degrees, degrees=True)
    return turning(rotation, volume.grid).pull(volume, volume.grid)


def biased(image: Image, brain: Array, strength: float) -> Image:
    """Times a smooth field that runs from 1 - `strength` to 1 + `strength` over the brain."""
    x, y, z = np.ix_(*(np.linspace(-1, 1, size, dtype=np.float32) for size in image.grid.shape))
    field = 0.5 * x + 0.7 * y + z - 0.8 * (x**2 + y**2)
    share = (field - field[brain].min()) / np.ptp(field[brain])
    return image.with_data(image.data * (1 - strength) * ((1 + strength) / (1 - strength)) ** share)


def noisy(image: Image, brain: Array, share: float) -> Image:
    """With Rician noise, whose deviation is `share` of the white matter's intensity."""
    sigma = share * np.percentile(image.data[brain], 90)
    real, imaginary = sigma * np.random.default_rng(0).standard_normal((2, *brain.shape), "f4")
    return image.with_data(np.hypot(image.data + real, imaginary))
