"""A scan in the form that the built-in engine works on, whatever form it came in."""

from dataclasses import dataclass, replace

import numpy as np

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.filters import gaussian, halve, weighted_gaussian
from bids_lesionsim.imaging.grid import Array, Box, Grid
from bids_lesionsim.imaging.resample import corners_mm, resample
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.imaging.zero_level import with_true_zero
from bids_lesionsim.registration.protocol import RegistrationInput

# Sizes are multiples of this, so that a grid can be halved down to the coarsest level's cells.
_BLOCK_VOXELS = 8
_FINEST_MM, _COARSEST_MM = 1.0, 4.0
_FEWEST_VOXELS_ACROSS = 16
_MARGIN_MM = 4.0
_DARKEST_TISSUE, _GREY, _BRIGHTEST = 0.45, 0.64, 1.25
_POWERS = (0.5, 1.5)
_WHITE_MATTER_PERCENTILES = (65, 97)


@dataclass(frozen=True)
class WorkingScan:
    """A brain alone on cubic voxels, bias-corrected, with its white matter near 1.

    `trust` runs from 0, where a voxel must not steer a fit, to 1. It lies on the grid of cells,
    the 2 x 2 x 2 blocks of voxels. `hidden` is the share of each voxel that a mask covers.
    """

    image: Image
    trust: Image
    hidden: Array | None = None

    @classmethod
    def trusted(cls, image: Image) -> "WorkingScan":
        cells = cell_grid_of(image.grid)
        return cls(image, Image(np.ones(cells.shape, np.float32), cells))

    def halved(self) -> "WorkingScan":
        hidden = None if self.hidden is None else halve(self.hidden)
        return WorkingScan(halved(self.image), halved(self.trust), hidden)

    def crop(self, box: Box) -> "WorkingScan":
        """`box` counts cells."""
        x, y, z = (slice(2 * part.start, 2 * part.stop) for part in box)
        hidden = None if self.hidden is None else self.hidden[x, y, z]
        return WorkingScan(self.image.crop((x, y, z)), self.trust.crop(box), hidden)

    def pyramid(self) -> list["WorkingScan"]:
        """This scan, and then ever coarser ones, down to about 4 mm."""
        grid = self.image.grid
        small = min(grid.shape) < 2 * _FEWEST_VOXELS_ACROSS
        if small or grid.spacing_mm[0] > 0.75 * _COARSEST_MM:
            return [self]
        return [self, *self.halved().pyramid()]


def halved(image: Image) -> Image:
    """The means of an image's cells."""
    return Image(halve(image.data), cell_grid_of(image.grid))


def cell_grid_of(grid: Grid) -> Grid:
    """The grid of its 2 x 2 x 2 blocks."""
    cell_to_voxel = np.diag([2.0, 2.0, 2.0, 1.0])
    cell_to_voxel[:3, 3] = 0.5
    x, y, z = grid.shape
    return Grid((x // 2, y // 2, z // 2), grid.affine @ cell_to_voxel)


def working_spacing_mm(grid: Grid) -> float:
    """As fine as the scan's finest axis, but no finer than anatomy of this size needs."""
    return max(_FINEST_MM, round(float(grid.spacing_mm.min()), 3))


def working_scan(scan: RegistrationInput, spacing_mm: float) -> WorkingScan:
    """Nothing in the result depends on the values of the voxels to ignore."""
    return with_usual_contrast(in_own_contrast(scan, spacing_mm))


def with_usual_contrast(scan: WorkingScan) -> WorkingScan:
    return replace(scan, image=scan.image.with_data(_usual_contrast(scan.image.data)))


def in_own_contrast(scan: RegistrationInput, spacing_mm: float, darkest: float = 0) -> WorkingScan:
    """`working_scan`, with intensities still in proportion to the scanner's signal.

    A `darkest` above 0 keeps black CSF apart from what lies beyond the brain.
    """
    scan = replace(scan, image=with_true_zero(scan.image, scan.ignore))
    trusted = scan.brain.data if scan.ignore is None else scan.brain.data & ~scan.ignore.data
    if not (scan.image.data > 0).any(where=trusted):
        raise InputError("A scan has no brain voxels to register. Check its image and its masks.")
    box = scan.image.grid.box_around(scan.brain.data, _MARGIN_MM)
    grid = _cubic_grid(scan.image.grid, box, spacing_mm)
    brain = scan.image.crop(box)
    image = _regrid(brain.with_data(np.maximum(brain.data, darkest) * trusted[box]), grid)
    sparse = image.data[::3, ::3, ::3]
    data = image.data / np.percentile(sparse[sparse > 0], 85)
    hidden = None
    if scan.ignore is not None:
        hidden = _regrid(brain.with_data(scan.ignore.data[box]), grid).data > 0.01
        data = _inpainted(data, hidden)
    normalised = Image(_bias_corrected(data), grid)
    if hidden is None:
        return WorkingScan.trusted(normalised)
    return WorkingScan(normalised, halved(Image(~hidden, grid)), hidden)


def _cubic_grid(grid: Grid, box: Box, spacing_mm: float) -> Grid:
    """A grid over `box`, along the scan's own axes: its very voxels, if they are such cubes."""
    left, _, right = np.linalg.svd(grid.affine[:3, :3] / grid.spacing_mm)
    affine = grid.affine.copy()
    affine[:3, :3] = left @ right * spacing_mm
    reach = Grid(grid.shape, affine).to_voxels(corners_mm(grid.crop(box))).round(2)
    # Whole blocks from the scan's first voxel, so that a slightly other brain has the same cells.
    first = np.floor(reach.min(axis=0) / _BLOCK_VOXELS)
    last = np.floor(reach.max(axis=0) / _BLOCK_VOXELS)
    affine[:3, 3] += affine[:3, :3] @ first * _BLOCK_VOXELS
    x, y, z = (int(blocks) * _BLOCK_VOXELS for blocks in last - first + 1)
    return Grid((x, y, z), affine)


def _regrid(image: Image, onto: Grid) -> Image:
    """Resample, first averaging over voxels that are much finer than the new ones."""
    shrinkage = onto.spacing_mm / image.grid.spacing_mm
    sigma_voxels = 0.3 * np.sqrt(np.maximum(shrinkage**2 - 1, 0))
    if sigma_voxels.max() > 0.3:
        image = image.with_data(gaussian(image.data, sigma_voxels))
    return resample(image, onto)


def _bias_corrected(data: Array) -> Array:
    """Divide by the slope of brightness that fits the white matter best.

    A curved fit would take large ventricles and dull white matter around them for bias.
    """
    sparse = data[::4, ::4, ::4]
    tissue = sparse > 0.3
    terms = np.column_stack([np.ones(np.count_nonzero(tissue)), 4 * np.argwhere(tissue)])
    logs = np.log(sparse[tissue])
    # All tissue is fitted first: under a strong bias field, bright is not yet white.
    fit = np.linalg.lstsq(terms, logs)[0]
    for _ in range(6):
        residuals = logs - terms @ fit
        low, high = np.percentile(residuals, _WHITE_MATTER_PERCENTILES, method="nearest")
        white = (residuals >= low) & (residuals <= high)
        fit = np.linalg.lstsq(terms[white], logs[white])[0]
    x, y, z = np.ix_(
        *(np.exp(-slope * np.arange(size)) for slope, size in zip(fit[1:], data.shape, strict=True))
    )
    return data * (np.exp(-fit[0]) * x * y).astype(np.float32) * z.astype(np.float32)


def _usual_contrast(data: Array) -> Array:
    """Raise to the power that gives grey matter its usual brightness."""
    sparse = data[::3, ::3, ::3]
    power = 1.0
    for _ in range(4):
        grey = np.percentile(sparse[sparse > _DARKEST_TISSUE ** (1 / power)], 25)
        power = float(np.clip(np.log(_GREY) / np.log(min(grey, 0.99)), *_POWERS))
    capped = np.minimum(data, np.float32(_BRIGHTEST ** (1 / power)))
    return np.power(capped, power, out=capped, where=data > 0)


def _inpainted(data: Array, hidden: Array) -> Array:
    """Continue the surroundings into hidden voxels, whose rims would otherwise be edges."""
    # Brighter neighbours count for more: what lies beside a ventricle is not CSF.
    around = weighted_gaussian(data, np.minimum(data, 1) ** 4 * ~hidden, 2.0)
    return np.where(hidden, np.where(around > 0, around, np.float32(1)), data)
