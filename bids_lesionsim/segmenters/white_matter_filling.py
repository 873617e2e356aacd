"""Lesion filling after Valverde et al., NeuroImage: Clinical 6 (2014) 86-92."""

import numpy as np

from bids_lesionsim.anatomy.tissue import WM, classify_tissue
from bids_lesionsim.imaging.bias_field import bias_field_of
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image, Mask

_OUTLIER_SDS = 3
_BINS = 512
_ITERATIONS = 100
# A slice with less white matter than this, as at the vertex, borrows the whole brain's.
_FEWEST_VOXELS = 20


def white_matter_filled(t1w: Image, brain: Mask, lesions: Mask) -> Image:
    """In each axial slice, draws around its normal white matter's mean, with half of its spread."""
    white = _normal_white_matter(t1w, brain, lesions)
    random, filled = np.random.default_rng(0), t1w.data.copy()
    for z in np.flatnonzero(lesions.data.any(axis=(0, 1))):
        normal, inside = t1w.data[..., z][white[..., z]], lesions.data[..., z]
        if normal.size < _FEWEST_VOXELS:
            normal = t1w.data[white]
        filled[..., z][inside] = random.normal(normal.mean(), normal.std() / 2, inside.sum())
    return t1w.with_data(filled)


def _normal_white_matter(t1w: Image, brain: Mask, lesions: Mask) -> Array:
    """The brightest of three fuzzy c-means classes, without the lesions and bright outliers."""
    healthy = brain.data & ~lesions.data
    # The method expects a scan that has been corrected for its bias field.
    roughly_white = healthy & (classify_tissue(t1w, brain, lesions).data == WM)
    values = t1w.data[healthy] / bias_field_of(t1w, Mask(roughly_white, t1w.grid)).data[healthy]
    usual = values < values.mean() + _OUTLIER_SDS * values.std()
    _, grey, white = _fuzzy_c_means(values[usual])
    healthy[healthy] = usual & (values > (grey + white) / 2)
    return healthy


def _fuzzy_c_means(values: Array) -> Array:
    """Three class centres in rising order, with the usual fuzziness of 2, from a histogram."""
    counts, edges = np.histogram(values, _BINS)
    levels = (edges[:-1] + edges[1:]) / 2
    centres = np.percentile(values[::7], [5, 50, 95])
    for _ in range(_ITERATIONS):
        nearness = 1 / ((levels - centres[:, None]) ** 2 + 1e-12)
        weights = counts * (nearness / nearness.sum(axis=0)) ** 2
        centres = weights @ levels / weights.sum(axis=1)
    return np.sort(centres)
