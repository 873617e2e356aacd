"""Larger ventricles and nothing else: a simpler old brain than those that `fusion` learns from."""

import numpy as np

from bids_lesionsim.anatomy.structures import CEREBRAL_WHITE_MATTER, LATERAL_VENTRICLES
from bids_lesionsim.augmentation.deformation import growing
from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.volume import Image, Labels

_THIRD_VENTRICLE = 14
_GROWTH_STEPS = 8


def enlarge_ventricles(t1w: Image, labels: Labels, factor: float) -> tuple[Image, Labels]:
    """An old brain made from a young one: the ventricles grow, at the white matter's expense."""
    box = t1w.grid.box_around(t1w.data > 0, margin_mm=8)
    t1w, labels = t1w.crop(box), labels.crop(box)
    grid = t1w.grid
    ventricles = Image(np.isin(labels.data, (*LATERAL_VENTRICLES, _THIRD_VENTRICLE)), grid)
    white = np.isin(labels.data, CEREBRAL_WHITE_MATTER)
    warp = growing(ventricles.with_data(np.log(factor) * ventricles.data), white, _GROWTH_STEPS)
    # A thin ventricle is mostly partial volume, which stretching would turn into grey tissue.
    dark = np.percentile(t1w.data[ventricles.data > 0], 20)
    noise = np.random.default_rng(0).normal(0, 0.015 * np.median(t1w.data[white]), grid.shape)
    grown = warp.pull(labels, grid)
    pure = gaussian(np.isin(grown.data, (*LATERAL_VENTRICLES, _THIRD_VENTRICLE)), 0.6) ** 2
    stretched = warp.pull(t1w, grid).data
    data = stretched + 0.8 * pure * (dark - stretched) + noise * (stretched > 0)
    return t1w.with_data(data), grown
