"""The slow drift of brightness across a scan (its bias field), as a polynomial of position."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander, legvander3d

from bids_lesionsim.imaging.grid import Array, Shape
from bids_lesionsim.imaging.volume import Image, Mask

_DEGREE = 3
_TERMS = np.indices((_DEGREE + 1,) * 3).sum(axis=0) <= _DEGREE
_MAX_SAMPLES = 30_000


@dataclass(frozen=True, eq=False)
class Samples:
    """Some voxels of a volume, with the value of each term of the polynomial there."""

    voxels: tuple[Array, ...]
    terms: Array
    shape: Shape

    @classmethod
    def spread_over(cls, mask: Mask) -> Self:
        flat = np.flatnonzero(mask.data)
        shape = mask.grid.shape
        voxels = np.unravel_index(flat[:: 1 + flat.size // _MAX_SAMPLES], shape)
        x, y, z = (_axis(size)[index] for size, index in zip(shape, voxels, strict=True))
        return cls(voxels, legvander3d(x, y, z, [_DEGREE] * 3)[:, _TERMS.ravel()], shape)

    def fit(self, values: Array, weights: Array) -> Array:
        """The polynomial's coefficients, by weighted least squares."""
        weighted = self.terms.T * weights
        return np.linalg.lstsq(weighted @ self.terms, weighted @ values)[0]

    def field(self, coefficients: Array) -> Array:
        """The polynomial in every voxel, held to the range that it has at the samples."""
        field = np.zeros(_TERMS.shape, np.float32)
        field[_TERMS] = coefficients
        for size in self.shape:
            field = np.tensordot(field, legvander(_axis(size), _DEGREE).astype(np.float32), (0, 1))
        fitted = self.terms @ coefficients
        return field.clip(*np.percentile(fitted, [0.1, 99.9]).tolist(), out=field)


def bias_field_of(image: Image, tissue: Mask) -> Image:
    """How bright one uniform tissue would be in each voxel of the image."""
    samples = Samples.spread_over(tissue)
    values = image.data[samples.voxels]
    # Vessels and fat pass for white matter, and are far brighter.
    usual = values <= 1.5 * np.median(values)
    return image.with_data(samples.field(samples.fit(values, usual)))


def _axis(size: int) -> Array:
    return np.linspace(-1, 1, size)
