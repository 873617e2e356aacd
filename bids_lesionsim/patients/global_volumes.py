"""A scan's `Brain` and `eTIV`. They come from the image, whichever method labels it."""

from collections.abc import Callable

import numpy as np

from bids_lesionsim.anatomy import brain_volume, intracranial_volume
from bids_lesionsim.anatomy.brain import head_pose
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.imaging.zero_level import with_true_zero
from bids_lesionsim.patients.processing import LoadedScan

VERSIONS = {"Brain": str(brain_volume.ALGORITHM), "eTIV": str(intracranial_volume.ALGORITHM)}


def global_volumes(loaded: LoadedScan) -> tuple[dict[str, float], list[str]]:
    """Those that can be measured, in mm³, and why not the others. A stripped scan has no eTIV."""
    grid = loaded.t1w.grid.squared()
    t1w = Image(with_true_zero(loaded.t1w, loaded.lesions).data, grid)
    brain, lesions = Mask(loaded.brain.data, grid), loaded.lesions

    def tissue_mm3() -> float:
        brain_volume.require_cerebellum(brain, np.array(loaded.quality.to_template))
        return brain_volume.brain_volume_mm3(t1w, brain, lesions)

    measures: dict[str, Callable[[], float]] = {"Brain": tissue_mm3}
    if (pose := head_pose(t1w, lesions)) is not None:
        measures["eTIV"] = lambda: intracranial_volume.intracranial_volume_mm3(t1w, pose)
    volumes, reasons = {}, []
    for name, measure in measures.items():
        try:
            volumes[name] = measure()
        except InputError as error:
            reasons.append(str(error))
    return volumes, reasons
