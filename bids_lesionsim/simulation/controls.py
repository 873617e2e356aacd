"""Cases with no lesion in them, to compare a segmenter's response to lesions with."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_lesionsim.imaging.morphology import connected_parts, widen
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration.transforms import Warp
from bids_lesionsim.simulation import measures, toolbox
from bids_lesionsim.simulation.blending import Outline, margin_mm
from bids_lesionsim.simulation.dictionary import number_drawn
from bids_lesionsim.simulation.graft import Graft, graft_patches
from bids_lesionsim.simulation.placement import Placement, matched
from bids_lesionsim.simulation.preparation import T1W, PreparedScan
from bids_lesionsim.simulation.shapes import Shape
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
    host: PreparedScan,
    other: PreparedScan,
    mask: Mask,
    drawn: Mask,
    settings: Settings,
    workspace: Workspace,
) -> Graft:
    """Graft another healthy person's tissue into the places of a lesion case's two masks."""
    alignment = toolbox.registration(settings).align(
        host.registration_input, other.registration_input, workspace
    )
    return graft_places(host, other, mask, drawn, alignment.nonrigid, settings)


def graft_places(
    host: PreparedScan, other: PreparedScan, mask: Mask, drawn: Mask, warp: Warp, settings: Settings
) -> Graft:
    """Each connected part of `mask` is matched and blended as one lesion would be."""
    match = matched(other, host, settings)
    places = connected_parts(Mask(mask.data, host.grid), settings.connectivity)
    extents = number_drawn(Mask(drawn.data, host.grid), places, replace(settings, min_lesion_mm3=0))
    patches, outlines, rows = [], [], []
    for number, tight in extents.boxes():
        box = widen(tight, margin_mm(settings), host.grid)
        place, extent = places.part(number, box), extents.part(number, box)
        outlines.append(Outline(number, box, extent))
        if not place.data.any():
            continue
        white = warp.pull(other.white_matter, place.grid).data & ~mask.data[box]
        theirs = warp.pull(other.images[T1W], place.grid).data
        contrast = measures.contrast(theirs, place, measures.surroundings(place, white))
        patches.append(match.patch(Shape(number, box, place, extent, warp)))
        rows.append({"lesion": number, "contrast": contrast})
    placement = Placement(host, "sham", pd.DataFrame(rows), tuple(patches), {}, tuple(outlines))
    return graft_patches(placement, patches, outlines, settings)
