"""Multi-atlas segmentation by Elastix and majority voting (Artaechevarría et al., 2009)."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_lesionsim import store
from bids_lesionsim.anatomy import brain
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.anatomy.structures import PAPER_VALUES, only_structures
from bids_lesionsim.errors import InputError, MissingInputError
from bids_lesionsim.external import Job, open_job
from bids_lesionsim.imaging.conventional import conventional
from bids_lesionsim.imaging.grid import Array, Box, Grid
from bids_lesionsim.imaging.io import read_image, read_mask, write_volume
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.registration import elastix
from bids_lesionsim.registration.elastix_parameters import ParameterSet
from bids_lesionsim.workflow.workspace import Workspace

ALGORITHM = 1

_MARGIN_MM = 4.0


@dataclass(frozen=True)
class Vote:
    """Registers brain to brain, so that whole heads and stripped scans can be mixed."""

    parameters: ParameterSet = "quick"

    name = "vote"
    uses_atlases = True

    @property
    def sidecar(self) -> dict[str, str]:
        return {"ElastixParameters": self.parameters}

    def versions(self) -> dict[str, str]:
        own = {"vote": str(ALGORITHM), "brain mask": str(brain.ALGORITHM)}
        return own | elastix.versions(self.parameters)

    def segment(self, t1w: Image, atlases: Sequence[Atlas], workspace: Workspace) -> Labels:
        if not atlases:
            raise MissingInputError("`vote` needs atlases. Give them with --atlas-dir.")
        target, box = _brain_alone(t1w, brain.find_brain(t1w))
        stopped = threading.Event()
        with open_job(workspace) as job, ThreadPoolExecutor(workspace.threads) as pool:
            fixed = job.folder / "target.nii"
            write_volume(fixed, target)

            def labels_of(atlas: Atlas) -> Array | None:
                try:
                    if stopped.is_set():
                        return None
                    return self._carry_labels(atlas, fixed, target.grid, job, workspace.cache).data
                except BaseException:
                    stopped.set()
                    raise

            warped = [labels for labels in pool.map(labels_of, atlases) if labels is not None]
        return Labels(majority(warped), t1w.grid.crop(box)).uncrop(box, t1w.grid)

    def _carry_labels(self, atlas: Atlas, fixed: Path, onto: Grid, job: Job, cache: Path) -> Labels:
        t1w = read_image(atlas.t1w)
        moving, box = _brain_alone(t1w, _atlas_brain(atlas, t1w, cache))
        labels = only_structures(read_structures(atlas.labels, t1w.grid).crop(box))
        with store.scratch_folder(job.folder) as folder:
            write_volume(folder / "atlas.nii", moving)
            warp = elastix.register(fixed, folder / "atlas.nii", self.parameters, folder, job)
        return warp.pull(Labels(labels.data, moving.grid), onto)


def majority(warped: Sequence[Array]) -> Array:
    """Each voxel's commonest label. A tie goes to a structure, then to the earlier structure."""
    used = np.logical_or.reduce([labels_of != 0 for labels_of in warped])
    votes = np.stack([labels_of[used] for labels_of in warped])
    candidates = np.array([*PAPER_VALUES, 0], np.uint8)
    winners = np.zeros(used.shape, np.uint8)
    winners[used] = candidates[np.argmax([(votes == value).sum(0) for value in candidates], axis=0)]
    return winners


def _atlas_brain(atlas: Atlas, t1w: Image, cache: Path) -> Mask:
    """The dataset's mask, or one that is found once for all cases."""
    if atlas.brain_mask:
        return resample(read_mask(atlas.brain_mask), t1w.grid)
    key = store.fingerprint([brain.ALGORITHM, store.file_fingerprint(atlas.t1w)])
    path = cache / "vote" / f"{key}_mask.nii.gz"
    with store.locked(path.with_name(f"{key}.lock")):
        # One that is absent or damaged is found again.
        with suppress(InputError):
            return resample(read_mask(path), t1w.grid)
        write_volume(path, found := brain.find_brain(t1w))
        return found


def _brain_alone(t1w: Image, mask: Mask) -> tuple[Image, Box]:
    box = t1w.grid.box_around(mask.data, _MARGIN_MM)
    return conventional(t1w.with_data(t1w.data * mask.data).crop(box)), box
