"""Cases with no lesion in them, to compare a segmenter's response to lesions with."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bids_lesionsim.imaging.morphology import connected_parts, widen
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration.transforms import Warp
from bids_lesionsim.simulation import measures, toolbox
from bids_lesionsim.simulation.blending import margin_mm
from bids_lesionsim.simulation.graft import Graft, graft_patches
from bids_lesionsim.simulation.matching import Source
from bids_lesionsim.simulation.placement import Placement
from bids_lesionsim.simulation.preparation import T1W, PreparedScan
from bids_lesionsim.workflow.workspace import Workspace


def add_noise(host: PreparedScan, settings: Settings, seed: int) -> Mapping[str, Image]:
    """Gaussian noise in the brain, with a σ of `noise_pct` of the white matter's median."""
    random = np.random.default_rng(seed)
    noisy = {}
    for suffix, image in host.images.items():
        sigma = settings.noise_pct / 100 * np.median(np.abs(image.data[host.white_matter.data]))
        data = image.data.copy()
        inside = host.brain.data & (data != 0)
        data[inside] += sigma * random.standard_normal(np.count_nonzero(inside), np.float32)
        noisy[suffix] = image.with_data(data)
    return noisy


def sham(
    host: PreparedScan, other: PreparedScan, mask: Mask, settings: Settings, workspace: Workspace
) -> Graft:
    """Graft another healthy person's tissue into the places of a lesion case's `mask`."""
    alignment = toolbox.registration(settings).align(
        host.registration_input, other.registration_input, workspace
    )
    return graft_places(host, other, mask, alignment.nonrigid, settings)


def graft_places(
    host: PreparedScan, other: PreparedScan, mask: Mask, warp: Warp, settings: Settings
) -> Graft:
    """Each connected part of the mask is matched and blended as one lesion would be."""
    source = Source.matched(other, host, settings)
    places = connected_parts(Mask(mask.data, host.grid), settings.connectivity)
    patches, rows = [], []
    for number, tight in places.boxes():
        box = widen(tight, margin_mm(settings), host.grid)
        place = places.part(number, box)
        white = warp.pull(other.white_matter, place.grid).data & ~mask.data[box]
        around = measures.surroundings(place, white)
        contrasts = {
            suffix: measures.contrast(
                warp.pull(other.images[suffix], place.grid).data, place, around
            )
            for suffix in source.images
        }
        patches.append(source.with_contrast(source.cut(number, box, place, warp), contrasts))
        rows.append({"lesion": number, "contrast": contrasts[T1W]})
    placement = Placement(host, "sham", pd.DataFrame(rows), tuple(patches), {})
    return graft_patches(placement, patches, settings)
