"""Which voxels a mask's values mark: tools write ones, classes, numbers or probabilities."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.morphology import neighbourhood

_FULL_SCALES = (100, 255, 1000)
_MOST_CLASSES = 8
_SMALLEST_BRAIN_MM3 = 500_000
# Spline interpolation carries a 1 up to here.
_OVERSHOOT = 1.5
# Beside the peak, values below this share are the faint tail of a probability map.
_TAIL = 0.05


def marked_voxels(data: Array, grid: Grid, path: Path) -> tuple[Array, str]:
    """The voxels that are marked, and the rule in words. `data` is a box of `grid`'s voxels."""
    low, peak = float(data.min()), float(data.max())
    if np.all((data == low) | (data == peak)):
        return (data == peak if low and peak and low != peak else data != 0), "binary"

    values = data.astype(np.float32)
    if np.count_nonzero(data == low) > np.prod(grid.shape) / 2:
        values -= low  # the background is not zero
    values[np.abs(values) < 1e-6 * np.abs(values).max()] = 0
    peak = float(values.max())
    if _are_classes_or_numbers(values):
        return values != 0, "classes or numbers: every value but 0"
    if peak <= _OVERSHOOT:
        # Under a scale factor, an interpolated mask stays far below 1 but is flat at its peak.
        full = peak if peak < 0.5 and peak in _plateaus(values) else 1.0
    elif np.count_nonzero(values > 0.15 * peak) * grid.voxel_mm3 > _SMALLEST_BRAIN_MM3:
        return values >= 0.5, "a skull-stripped scan"
    else:
        full = _full_scale(values, path)
    return values >= full / 2, f"probabilities: {full / 2:g} or more"


def _are_classes_or_numbers(values: Array) -> bool:
    """Numbers are the same throughout a lesion. Classes may mingle, but are few and whole."""
    levels = np.unique(values[values != 0])
    peak = levels[-1]
    is_whole = _is_whole(levels) and peak > _OVERSHOOT
    is_scaled = not 0.5 <= peak <= _OVERSHOOT and _is_whole(levels / np.abs(levels).min())
    # Interpolating 0 and 255 gives pairs of values that add up to 255.
    may_be_shares = peak in _FULL_SCALES and len(levels) > 2
    may_be_shares = may_be_shares and abs(levels[0] + levels[-2] - peak) <= 1
    if len(levels) <= _MOST_CLASSES and (is_whole or is_scaled) and not may_be_shares:
        return True
    n_pairs = n_steps = 0
    for axis in range(3):
        along = np.moveaxis(values, axis, 0)
        lower, upper = np.minimum(along[1:], along[:-1]), np.maximum(along[1:], along[:-1])
        # The core and the tail of a probability map can be flat too, so they do not count.
        pairs = (lower > 0) & (lower < peak) & (upper > _TAIL * peak)
        n_pairs += int(np.count_nonzero(pairs))
        n_steps += int(np.count_nonzero(lower[pairs] < 0.9999 * upper[pairs]))
    return n_steps <= (0.25 if is_whole else 0.05) * n_pairs


def _full_scale(values: Array, path: Path) -> float:
    """The value that stands for certainty, in a map that runs above 1."""
    peak = float(values.max())
    scales = [scale for scale in _FULL_SCALES if 0.75 * scale <= peak <= 1.001 * scale]
    plateaus = _plateaus(values)
    has_numbers = np.count_nonzero((plateaus > _TAIL * peak) & (plateaus < 0.9 * peak)) > 1
    may_be_classes = len(np.unique(values)) <= 4 and values[values > 0].min() < peak / 2
    if not scales or has_numbers or may_be_classes or values.min() < -0.01 * peak:
        raise InputError(
            f"{path} has graded values up to {peak:.4g}, which are neither labels nor clearly "
            "probabilities: it may be a numbered mask that was interpolated. Make the mask binary "
            "(`fslmaths -bin`) before resampling it, or scale probabilities from 0 to 1."
        )
    return scales[0]


def _plateaus(values: Array) -> Array:
    """The values that some voxel shares with all six of its neighbours."""
    footprint = neighbourhood(6)
    lowest = ndimage.minimum_filter(values, footprint=footprint, mode="constant")
    highest = ndimage.maximum_filter(values, footprint=footprint, mode="constant")
    return np.unique(highest[(lowest > 0) & (lowest > 0.9999 * highest)])


def _is_whole(values: Array) -> bool:
    return bool(np.abs(values - np.rint(values)).max() < 0.05)
