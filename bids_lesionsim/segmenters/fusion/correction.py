"""Corrective learning (Wang et al., 2011): a network amends the votes where they are divided.

It works on kinds of structure, whatever the side, and sees the right side mirrored, so that both
sides train the same weights.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.imaging.compiled import kernel
from bids_lesionsim.imaging.filters import gaussian, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.morphology import neighbourhood
from bids_lesionsim.segmenters.fusion.label_fusion import LabelFusion
from bids_lesionsim.segmenters.fusion.voting import Votes
from bids_lesionsim.segmenters.network import Network

_KIND_NAMES = [s.partner if s.side == "right" else s.name for s in PAPER_STRUCTURES]
# The kind of each column of votes. The background's is 0, and partners share one.
KIND = np.array([0, *(1 + list(dict.fromkeys(_KIND_NAMES)).index(name) for name in _KIND_NAMES)])
KINDS = int(KIND.max()) + 1
_LEFT, _RIGHT = (
    np.array([False, *(s.side == side for s in PAPER_STRUCTURES)]) for side in ("left", "right")
)

_UNDISPUTED = 0.985
_LEAST_SHARE = 0.003
# A network learns the quirks of its few atlases too, so the votes keep part of their say.
_BELIEF = 0.7
# In the log of a share. It bounds the harm on a scan that is unlike every training image.
_LARGEST_CHANGE = 1.5

_CUBE = np.argwhere(neighbourhood(26)) - 1
_SHELL = _CUBE[_CUBE.any(axis=1)]
_FAR = 4 * np.vstack([np.zeros((1, 3), int), np.eye(3, dtype=int), -np.eye(3, dtype=int)])
_CSF_TO_GREY = (0.3, 0.5)
_USUAL_BRIGHTNESS = 0.8
_MID_STRUCTURES_MM = (18, -15, -8)


@dataclass(frozen=True)
class Disputes:
    """The `rows` of the votes that are divided, their kinds' shares, and their places."""

    rows: Array
    shares: Array
    template_mm: Array

    @classmethod
    def of(cls, fusion: LabelFusion) -> "Disputes":
        votes = fusion.votes
        shares = _by_kind(votes.shares)
        rows = np.flatnonzero(shares.max(axis=1) < _UNDISPUTED)
        places_mm = votes.grid.to_world(votes.voxels[rows])
        return cls(rows, shares[rows], fusion.roi.to_template.map_points(places_mm))

    def some(self, chosen: Array) -> "Disputes":
        return Disputes(self.rows[chosen], self.shares[chosen], self.template_mm[chosen])

    @property
    def log_shares(self) -> Array:
        return np.log(self.shares + _LEAST_SHARE)

    @property
    def favourites(self) -> Array:
        """The likeliest kind of structure at each voxel, whether or not it beats the background."""
        return 1 + self.shares[:, 1:].argmax(axis=1)

    @property
    def on_left(self) -> Array:
        return self.template_mm[:, 0] < 0


def corrected(fusion: LabelFusion, network: Network) -> Votes:
    disputes = Disputes.of(fusion)
    change = network.answer(features(fusion, disputes))
    change -= (change * disputes.shares).sum(axis=1, keepdims=True)
    change = _LARGEST_CHANGE * np.tanh(_BELIEF / _LARGEST_CHANGE * change)
    kinds = softmax(disputes.log_shares + change, axis=1)
    # The votes divide a pair's share between its sides; where neither has any, the midline does.
    sides = fusion.votes.shares[disputes.rows] + np.float32(1e-9)
    sides[:, _LEFT] += 1e-4 * disputes.on_left[:, None]
    sides[:, _RIGHT] += 1e-4 * ~disputes.on_left[:, None]
    shares = fusion.votes.shares.copy()
    shares[disputes.rows] = sides * (kinds / _by_kind(sides))[:, KIND]
    return replace(fusion.votes, shares=shares)


def features(fusion: LabelFusion, disputes: Disputes) -> Array:
    """What the network is told of each disputed voxel, scaled to vary by about 1.

    It is not told how far the template was stretched, or it would learn to undo real atrophy.
    """
    votes, favourites = fusion.votes, disputes.favourites
    voxels, sides = votes.voxels[disputes.rows], np.where(disputes.on_left, 1, -1)

    def around(volume: Array, offsets: Array) -> Array:
        return _gather(volume[None], np.zeros_like(sides), voxels, sides, offsets)

    brightness = 6 * (fusion.seen - _USUAL_BRIGHTNESS)
    csf = 1 - ramp(fusion.seen, *_CSF_TO_GREY)
    shares = np.zeros((KINDS, *votes.grid.shape), np.float32)
    shares[:, *votes.voxels.T] = _by_kind(votes.shares).T
    place_mm = disputes.template_mm.copy()
    place_mm[:, 0] *= -sides
    columns = [
        around(brightness, _CUBE),
        around(gaussian(brightness, 0.9), 2 * _SHELL),
        around(10 * (fusion.seen - fusion.expected), _CUBE),
        disputes.log_shares / 2 + 2.3,
        3 * disputes.shares,
        2 * (favourites[:, None] == np.arange(1, KINDS)),
        2 * _gather(shares, favourites, voxels, sides, _SHELL) - 1,
        (place_mm - _MID_STRUCTURES_MM) / 12,
        around(gaussian(10 * (fusion.seen - fusion.expected), 1.8), _FAR),
        # How far the ventricle is: the caudate ends within a centimetre of it, in any brain.
        *(around(5 * gaussian(csf, sigma), _FAR[:1]) for sigma in (1.5, 3)),
        # People who label scans do not draw the two sides quite alike.
        sides[:, None] / 2,
    ]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def _by_kind(shares: Array) -> Array:
    return shares @ np.eye(KINDS, dtype=shares.dtype)[KIND]


@kernel
def _gather(volumes: Array, which: Array, voxels: Array, sides: Array, offsets: Array) -> Array:
    """For each voxel, the values of one of `volumes` at offsets whose x is times its side."""
    _, nx, ny, nz = volumes.shape
    values = np.empty((len(voxels), len(offsets)), np.float32)
    for n in range(len(voxels)):
        volume = volumes[which[n]]
        for m in range(len(offsets)):
            i = min(max(voxels[n, 0] + sides[n] * offsets[m, 0], 0), nx - 1)
            j = min(max(voxels[n, 1] + offsets[m, 1], 0), ny - 1)
            k = min(max(voxels[n, 2] + offsets[m, 2], 0), nz - 1)
            values[n, m] = volume[np.uintp(i), np.uintp(j), np.uintp(k)]
    return values
