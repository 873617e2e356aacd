"""Tells one person from two, by the folds and the shape of the brain."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.longitudinal.groupwise import Level
from bids_lesionsim.registration.transforms import Warp

# One person's real scans have 0.87 or more, whatever their protocols; two people's, 0.4 at most.
_LEAST_LIKENESS = 0.7
# Between one person's real scans it is about 0.1 mm.
_LARGEST_MEDIAN_SHIFT_MM = 0.75
_FOLD_SIGMA_CELLS = 0.8
# Enhancing vessels would outweigh the folds.
_BRIGHTEST = 1.15


def check_folds(names: Sequence[str], level: Level, warps: Sequence[Warp]) -> None:
    """`warps` are affine: a deformation could make two brains alike."""
    for (first, second), value in sorted(_likeness(level, warps).items(), key=lambda item: item[1]):
        if not value >= _LEAST_LIKENESS:
            raise InputError(
                f"{names[first]} and {names[second]} are not scans of one brain: aligned, their "
                f"folds correlate by {value:.2f}, and one person's by over {_LEAST_LIKENESS}. "
                "Check whose scans they are, and that neither has its left and right swapped."
            )


def check_shapes(names: Sequence[str], level: Level, warps: Sequence[Warp]) -> None:
    """Twins may have much the same folds, and a distorted scan has the very same."""
    fields_mm = [level.lattice.listed(warp.displacement_mm)[:, ::7] for warp in warps]
    for i, j in combinations(range(len(warps)), 2):
        both = level.trust[i, ::7] * level.trust[j, ::7] > 0
        shift_mm = np.median(np.linalg.norm(fields_mm[i] - fields_mm[j], axis=0)[both])
        if shift_mm > _LARGEST_MEDIAN_SHIFT_MM:
            raise InputError(
                f"{names[i]} and {names[j]} are not scans of one brain, or one is badly distorted: "
                f"aligned, half of the brain lies over {shift_mm:.1f} mm out of place. Check whose "
                "scans they are, and that both have the scanner's distortion correction."
            )


def _likeness(level: Level, warps: Sequence[Warp]) -> dict[tuple[int, int], float]:
    """For each pair of visits, the correlation of their detail."""

    def detail(values: Array, trust: Array) -> Array:
        values = np.minimum(values, _BRIGHTEST)
        sums = np.stack([trust * values.mean(axis=0), trust])
        total, support = level.lattice.smoothed(sums, _FOLD_SIGMA_CELLS)
        return values - total / (support + 1e-6)

    details = list(map(detail, level.aligned(warps), level.trust))
    found = {}
    for i, j in combinations(range(len(warps)), 2):
        both = level.trust[i] * level.trust[j]
        first, second = (details[i] * both).ravel(), (details[j] * both).ravel()
        found[i, j] = float(
            first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9)
        )
    return found
