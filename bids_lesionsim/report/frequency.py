"""Where the grafted lesions lie: their frequency on the template brain."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import colormaps

from bids_lesionsim.analysis.results import Results
from bids_lesionsim.anatomy.template import template_labels, template_scan
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.registration.builtin import align_affine
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.report.gallery import spread
from bids_lesionsim.report.scenes import Scene
from bids_lesionsim.report.slices import AXIAL, STRUCTURE_COLOURS, Picture, Slicer, layered

_PALETTE = colormaps["plasma"](np.linspace(0.15, 1, 256), alpha=0.9, bytes=True)
_HEIGHTS_MM = (-12, 0, 10, 20, 30, 42)
# Every host gets the same donors' lesions, so a few hosts show what all of them would.
_MAX_HOSTS = 4
_MAX_MASKS = 60


@dataclass(frozen=True)
class FrequencyMap:
    """`colours` is the scale from 0 to `peak_pct`, as CSS."""

    pictures: list[tuple[str, Picture]]
    colours: list[str]
    peak_pct: float
    n_cases: int
    n_hosts: int


def map_frequency(results: Results, cases: pd.DataFrame) -> FrequencyMap:
    """From a sample of `cases`, lesion cases whose images exist, with each donor's largest dose."""
    cases = cases.sort_values("load_ml").drop_duplicates(["host", "donor"], keep="last")
    hosts = spread(cases.sort_values("host").drop_duplicates("person"), _MAX_HOSTS)["host"]
    cases = spread(cases[cases["host"].isin(hosts)].sort_values(["donor", "host"]), _MAX_MASKS)
    fixed = template_scan()
    template = fixed.image
    share = np.zeros(template.grid.shape, np.float32)
    for host, labels in cases.groupby("host")["case"]:
        scene = Scene(*results.locations[host])
        count = np.zeros(scene.brain.grid.shape, np.uint8)
        for case in labels:
            count += scene.lesions(case).data
        to_host = align_affine(fixed, RegistrationInput(scene.healthy, scene.brain))
        share += to_host.pull(Image(count, scene.brain.grid), template.grid).data / len(cases)
    peak = max(float(share.max()), 1 / len(cases))
    relative = template.with_data(share / peak)
    slicer = Slicer(template, fixed.brain)
    pictures = []
    for height in _HEIGHTS_MM:
        cut = slicer.at(AXIAL, round(template.grid.to_voxels([0, 0, height])[2]))
        structures = cut.outline(template_labels(), dict.fromkeys(STRUCTURE_COLOURS, "#ffffffb0"))
        picture = layered(cut.grey(template), cut.wash(relative, _PALETTE), structures)
        pictures.append((f"z = {height} mm".replace("-", "−"), picture))
    colours = [f"#{colour.tobytes().hex()}" for colour in _PALETTE[::17]]
    return FrequencyMap(pictures, colours, 100 * peak, len(cases), cases["host"].nunique())
