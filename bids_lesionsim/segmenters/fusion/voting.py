"""The overlaid atlases vote."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from bids_lesionsim.anatomy.structures import PAPER_VALUES
from bids_lesionsim.imaging.compiled import kernel
from bids_lesionsim.imaging.filters import gaussian, halve, ramp
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.morphology import neighbourhood
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.segmenters.fusion.alignment import Overlay
from bids_lesionsim.segmenters.fusion.weights import joint_weights

# The column of each label value in a table of votes. The first is the background's.
COLUMN = np.zeros(256, np.uint8)
COLUMN[list(PAPER_VALUES)] = 1 + np.arange(len(PAPER_VALUES))
_COLUMNS = 1 + len(PAPER_VALUES)

_NEIGHBOURS = np.argwhere(neighbourhood(18)) - 1
_NEIGHBOUR_SIGMA_MM = 0.85
_BRIGHTNESS_TOLERANCE = 0.05
_LARGEST_OFFSET, _OFFSET_SIGMA_CELLS = 0.12, 1.5
_NOT_CSF = (0.3, 0.5)


@dataclass(frozen=True)
class Votes:
    """A row of `shares` for each of `voxels`: those that any atlas gives to a structure.

    The first column is the background's, and the others are those of the label `values`.
    """

    grid: Grid
    voxels: Array
    shares: Array
    values: tuple[int, ...] = PAPER_VALUES


def vote(scan: Image, atlases: Overlay, pool: Executor) -> Votes:
    lowest, highest = atlases.labels.min(axis=0), atlases.labels.max(axis=0)
    candidates = np.pad(highest[1:-1, 1:-1, 1:-1] > 0, 1)
    voxels = np.ascontiguousarray(np.argwhere(candidates))
    weights = joint_weights(scan.data, atlases.images, halve(lowest != highest) > 0, pool)
    distances_mm2 = (_NEIGHBOURS**2).sum(axis=1) * scan.grid.spacing_mm[0] ** 2
    nearness = np.exp(-0.5 * distances_mm2 / _NEIGHBOUR_SIGMA_MM**2).astype(np.float32)

    def atlas_votes(image: Array, labels: Array, weight: Array) -> Array:
        miss = halve(scan.data - image).clip(-_LARGEST_OFFSET, _LARGEST_OFFSET)
        offsets = gaussian(miss, _OFFSET_SIGMA_CELLS)
        return _atlas_votes(scan.data, image, labels, voxels, weight, offsets, nearness)

    votes = sum(pool.map(atlas_votes, atlases.images, atlases.labels, weights), np.float32(0))
    votes = np.maximum(votes, 1e-9)
    # A small ventricle, stretched over a large one, drags the structures beside it into the CSF.
    votes[:, 1:] *= ramp(scan.data[candidates, None], *_NOT_CSF)
    return Votes(scan.grid, voxels, votes / votes.sum(axis=1, keepdims=True))


@kernel
def _atlas_votes(
    scan: Array,
    image: Array,
    labels: Array,
    voxels: Array,
    weights: Array,
    offsets: Array,
    nearness: Array,
) -> Array:
    """One atlas's votes. Its nearest 19 voxels all vote, the more the nearer and the more alike."""
    _, ny, nz = scan.shape
    brightness, values = image.reshape(-1), labels.reshape(-1)
    steps = (_NEIGHBOURS[:, 0] * ny + _NEIGHBOURS[:, 1]) * nz + _NEIGHBOURS[:, 2]
    votes = np.zeros((len(voxels), _COLUMNS), np.float32)
    for n in range(len(voxels)):
        i, j, k = voxels[n, 0], voxels[n, 1], voxels[n, 2]
        weight = weights[i // 2, j // 2, k // 2]
        wanted = scan[i, j, k] - offsets[i // 2, j // 2, k // 2]
        centre = (i * ny + j) * nz + k
        own, for_own = values[centre], np.float32(0)
        for m in range(len(_NEIGHBOURS)):
            at = np.uintp(centre + steps[m])
            miss = (wanted - brightness[at]) * np.float32(1 / _BRIGHTNESS_TOLERANCE)
            say = nearness[m] / (np.float32(1) + miss * miss)
            # Most vote as the centre does, and a register adds those up faster than memory.
            if values[at] == own:
                for_own += say
            else:
                votes[n, COLUMN[values[at]]] += weight * say
        votes[n, COLUMN[own]] += weight * for_own
    return votes
