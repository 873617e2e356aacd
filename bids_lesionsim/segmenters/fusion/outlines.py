"""Turns shares of the vote into labels on a scan's grid, without changing any volume.

A structure's volume is the sum of its shares on the fine grid. Giving each voxel to its winner
would shrink small structures, the more so the thicker the slices. So each grows from its middle,
likeliest voxel first, until it has its volume. That also leaves no islands.
"""

import heapq

import numpy as np

from bids_lesionsim.anatomy.brain import fill_holes
from bids_lesionsim.imaging.compiled import kernel
from bids_lesionsim.imaging.filters import gaussian, ramp
from bids_lesionsim.imaging.grid import Array, Grid, box_between
from bids_lesionsim.imaging.morphology import connected_parts
from bids_lesionsim.imaging.resample import covering_box, resample
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.segmenters.fusion.voting import Votes

_LEAST_SHARE = 0.02
# Shares beyond these count as none and as all: the stray doubts of many voxels are no volume.
_COUNTED = (0.25, 0.75)


def outlined(votes: Votes, taken: Labels, least_part: float = 1.0) -> Labels:
    """`taken`, with these structures added in its background.

    A structure keeps the parts that are at least `least_part` as large as its largest.
    """
    grid, labels = taken.grid, taken.data.copy()
    # A thick voxel averages the fine ones within it.
    sigma = np.sqrt(np.maximum((grid.spacing_mm / votes.grid.spacing_mm) ** 2 - 1, 0) / 12)
    for value, column in zip(votes.values, votes.shares.T[1:], strict=True):
        if not (column > 0.5).any():
            continue
        fine = _share_image(votes.grid, votes.voxels, column, 1 + np.ceil(2 * sigma).astype(int))
        volume_mm3 = ramp(column, *_COUNTED).sum(dtype=float) * votes.grid.voxel_mm3
        box = covering_box(grid, fine.grid)
        share = resample(fine.with_data(gaussian(fine.data, sigma)), grid.crop(box))
        free = labels[box] == 0
        share = share.with_data(share.data * free)
        if share.data.any():
            count = round(volume_mm3 / grid.voxel_mm3)
            grown = _grown(np.pad(share.data, 1), _seeds(share, least_part) + 1, count)
            labels[box][fill_holes(grown[1:-1, 1:-1, 1:-1]) & free] = value
    return Labels(labels, grid)


def _share_image(grid: Grid, voxels: Array, shares: Array, margin: Array) -> Image:
    voxels, shares = voxels[shares > _LEAST_SHARE], shares[shares > _LEAST_SHARE]
    first = np.maximum(voxels.min(axis=0) - margin, 0)
    part = grid.crop(box_between(first, voxels.max(axis=0) + margin + 1))
    image = Image(np.zeros(part.shape, np.float32), part)
    image.data[*(voxels - first).T] = shares
    return image


def _seeds(share: Image, least_part: float) -> Array:
    """The likeliest voxel of each part to keep."""
    parts = connected_parts(Mask(share.data > share.data.max() / 2, share.grid), 6).data
    sizes = np.bincount(parts.ravel())[1:]
    kept = 1 + np.flatnonzero(sizes >= least_part * sizes.max())
    best = [(share.data * (parts == part)).argmax() for part in kept]
    return np.column_stack(np.unravel_index(best, share.grid.shape))


@kernel
def _grown(share: Array, seeds: Array, count: int) -> Array:
    """The first `count` voxels of a priority flood. `share` has a border of zeros."""
    _, ny, nz = share.shape
    flat = share.reshape(-1)
    inside, queued = np.zeros(len(flat), np.bool_), flat <= 0
    front = [(np.float32(-2), (seed[0] * ny + seed[1]) * nz + seed[2]) for seed in seeds]
    for _, at in front:
        queued[at] = True
    while front and count > 0:
        _, at = heapq.heappop(front)
        inside[at] = True
        count -= 1
        for step in (1, -1, nz, -nz, ny * nz, -ny * nz):
            if not queued[at + step]:
                queued[at + step] = True
                heapq.heappush(front, (-flat[at + step], at + step))
    return inside.reshape(share.shape)
