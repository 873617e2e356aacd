"""Patches of another scan, and how they are blended into the host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Array, Box
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation import measures
from bids_lesionsim.simulation.preparation import PreparedScan

# The white matter around a drawn lesion comes with it, and its weight falls to a half here.
SURROUND_MM = 4.5
SURROUND_SIGMA_MM = 1.0
_BLUR_REACH_SIGMAS = 3
# A wide surround of arbitrary floats would be slow to compress, and large.
_WEIGHT_STEPS = 128


@dataclass(frozen=True, eq=False)
class Outline:
    """One lesion's mask in a box of the host's grid."""

    lesion: int
    box: Box
    mask: Mask


@dataclass(frozen=True, eq=False)
class Patch(Outline):
    """A lesion to blend in. `values`, by suffix, and their `weights` fill the whole box."""

    values: Mapping[str, Array]
    weights: Array


@dataclass(frozen=True, eq=False)
class Blend:
    images: Mapping[str, Image]
    mask: Mask
    weights: Image


def margin_mm(settings: Settings) -> float:
    """How far a patch's box must reach beyond its lesion."""
    return max(
        measures.SURROUNDINGS_MM,
        SURROUND_MM + _BLUR_REACH_SIGMAS * SURROUND_SIGMA_MM,
        _BLUR_REACH_SIGMAS * settings.blur_sigma_mm,
    )


def blurred_mask(mask: Mask, box: Box, host: PreparedScan, settings: Settings) -> Array:
    """Zero on the host's CSF and outside its brain."""
    blurred = gaussian(mask.data, settings.blur_sigma_mm / mask.grid.spacing_mm)
    return blurred * host.parenchyma.data[box]


def blend(host: PreparedScan, patches: Sequence[Patch], settings: Settings) -> Blend:
    """Mix each patch into the host through its weights, in the contrasts that patches have."""
    images = {suffix: host.images[suffix].data.copy() for suffix in patches[0].values}
    union = np.zeros(host.grid.shape, np.bool_)
    total = np.zeros(host.grid.shape, np.float32)
    together, local = settings.blending == "together", settings.matching == "local"
    for patch in patches:
        box, mask, weights = patch.box, patch.mask, patch.weights
        if together and not local:
            # Blurring is linear, so disjoint shares add up to the blurred union of all lesions.
            weights = blurred_mask(mask.with_data(mask.data & ~union[box]), box, host, settings)
        elif local:
            weights = np.rint(weights * _WEIGHT_STEPS) / _WEIGHT_STEPS
        for suffix, image in images.items():
            healthy, so_far = host.images[suffix].data[box], image[box]
            base = healthy if together else so_far
            change = weights * (patch.values[suffix] - base)
            if local:
                # One lesion's surround must neither erase its neighbour nor add to it.
                mixed = base + change
                np.copyto(so_far, mixed, where=np.abs(mixed - healthy) > np.abs(so_far - healthy))
            else:
                so_far += change
        if together and local:
            np.maximum(total[box], weights, out=total[box])
        else:
            total[box] += weights if together else weights * (1 - total[box])
        union[box] |= mask.data
    return Blend(
        {suffix: Image(image, host.grid) for suffix, image in images.items()},
        Mask(union, host.grid),
        Image(total.clip(0, 1, out=total), host.grid),
    )
