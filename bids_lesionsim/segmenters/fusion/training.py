"""Trains the corrector, once for a set of atlases.

Each atlas in turn, as it is, made old and as a clinic might scan it, is segmented by the other
people's atlases, and its own labels say where their votes went wrong.
"""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from bids_lesionsim import store
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.augmentation.ageing import aged
from bids_lesionsim.augmentation.clinic import clinical
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.header import read_header
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.segmenters.fusion.cache import Arrays, cached
from bids_lesionsim.segmenters.fusion.correction import KIND, KINDS, Disputes, features
from bids_lesionsim.segmenters.fusion.label_fusion import fuse_labels
from bids_lesionsim.segmenters.fusion.library import atlas_key, open_library
from bids_lesionsim.segmenters.fusion.voting import COLUMN
from bids_lesionsim.segmenters.network import Network, Training
from bids_lesionsim.workflow.workspace import Workspace

log = logging.getLogger(__name__)

FEWEST_PEOPLE = 8
_MOST_SUBJECTS = 20
# The age, from 0 for an atlas as it is to 1 for about ninety, and whether a clinic scans it.
_VARIANTS = ((0.0, False), (0.0, True), (0.5, True), (0.9, False))
_VOXELS_AN_IMAGE = 14_000
_TRAINING = Training(widths=(96, 48, KINDS), steps=3500, batch=2048, rate=6e-3, decay=0.7)

# Training takes all of the run's cores, so different sets of atlases take turns.
_one_training = threading.Lock()


@dataclass(frozen=True)
class TrainingSamples:
    """A row for each of some disputed voxels."""

    features: Array
    log_shares: Array
    true_kinds: Array


def trained_corrector(atlases: Sequence[Atlas], workspace: Workspace) -> Network | None:
    """None if the atlases are of too few people to learn more than their quirks."""
    if len({atlas.person for atlas in atlases}) < FEWEST_PEOPLE:
        return None
    # By content, so that neither the atlases' names nor their order can move a label.
    atlases = sorted(atlases, key=lambda atlas: store.fingerprint(atlas_key(atlas)))
    people = [atlas.person for atlas in atlases]
    key = ["corrector", [people.index(person) for person in people], *map(atlas_key, atlases)]
    return Network(
        tuple(cached(workspace.cache, key, lambda: _trained_layers(atlases, workspace)).values())
    )


def _trained_layers(atlases: Sequence[Atlas], workspace: Workspace) -> Arrays:
    cores = workspace.threads + workspace.other_cores
    with _one_training, threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        _give_up_if_stopping(workspace)
        log.warning("Learning from %d atlases: a few minutes, once for this set.", len(atlases))
        spacing_mm = open_library(atlases, workspace.cache, pool).spacing_mm
        sampled = partial(
            _training_samples, atlases=atlases, spacing_mm=spacing_mm, workspace=workspace
        )
        plan = product(atlases[:_MOST_SUBJECTS], _VARIANTS)
        network = _trained(list(pool.map(sampled, *zip(*plan, strict=True))))
    return {str(depth): layer for depth, layer in enumerate(network.layers)}


def _give_up_if_stopping(workspace: Workspace) -> None:
    if workspace.stopping.is_set():
        raise InterruptedError("The run was stopped.")


def _training_samples(
    subject: Atlas,
    variant: tuple[float, bool],
    atlases: Sequence[Atlas],
    spacing_mm: float,
    workspace: Workspace,
) -> TrainingSamples:
    _give_up_if_stopping(workspace)
    age, in_clinic = variant
    rng = np.random.default_rng(
        store.derive_seed(0, store.file_fingerprint(subject.t1w), f"{variant}")
    )
    with ThreadPoolExecutor(1) as pool:
        library, own = (
            open_library(some, workspace.cache, pool, spacing_mm)
            for some in (atlases_of_others(subject, atlases), [subject])
        )
        image = own.atlases[0].scan.image
        truth = resample(read_structures(subject.labels, read_header(subject.t1w).grid), image.grid)
        if age:
            image, truth = aged(image, truth, age, rng)
        if in_clinic:
            image = clinical(image, truth, rng)
        brain = Mask(image.data > 0, image.grid)
        fusion = fuse_labels(RegistrationInput(image, brain), library, pool)
    disputes = Disputes.of(fusion)
    # Small structures count as much in a study as large ones, so their voxels are drawn more often.
    crowding = np.sqrt(np.bincount(disputes.favourites))[disputes.favourites]
    disputes = disputes.some(np.argsort(rng.exponential(crowding))[:_VOXELS_AN_IMAGE])
    values = resample(truth, fusion.votes.grid).data[*fusion.votes.voxels[disputes.rows].T]
    return TrainingSamples(
        features(fusion, disputes).astype(np.float16), disputes.log_shares, KIND[COLUMN[values]]
    )


def _trained(samples: Sequence[TrainingSamples]) -> Network:
    log_shares = np.concatenate([sampled.log_shares for sampled in samples])
    right = np.eye(KINDS, dtype=np.float32)[
        np.concatenate([sampled.true_kinds for sampled in samples])
    ]
    return _TRAINING.fit(
        np.concatenate([sampled.features for sampled in samples]),
        lambda rows, answers: softmax(log_shares[rows] + answers, axis=1) - right[rows],
    )
