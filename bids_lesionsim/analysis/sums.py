"""The metrics of a sum of structures, such as both thalami, from those of its members."""

from collections.abc import Mapping

import numpy as np

from bids_lesionsim.imaging.grid import Array


def summed(members: Mapping[str, Array]) -> dict[str, Array]:
    """Each metric's last axis is the members. A sum is NaN wherever one of them is.

    Overlaps and surface distances do not follow from the members', and are NaN.
    """
    volume, change = members["volume_mm3"], members["delta_volume_mm3"]
    baseline = volume - change

    def weighted(percentages: Array) -> Array:
        return (percentages * baseline).sum(axis=-1) / baseline.sum(axis=-1)

    derived = {
        "volume_mm3": volume.sum(axis=-1),
        "delta_volume_mm3": change.sum(axis=-1),
        **{name: weighted(members[name]) for name in members if name.endswith("volume_pct")},
        "lesion_overlap_mm3": members["lesion_overlap_mm3"].sum(axis=-1),
        "overlaid": members["overlaid"].max(axis=-1),
        "lesion_distance_mm": members["lesion_distance_mm"].min(axis=-1),
    }
    return {name: derived.get(name, np.full(volume.shape[:-1], np.nan)) for name in members}
