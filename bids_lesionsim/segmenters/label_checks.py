"""Takes an outside segmenter's result only if it can be a segmentation of the scan."""

from collections.abc import Mapping

import numpy as np

from bids_lesionsim.anatomy.exchange import take_back
from bids_lesionsim.anatomy.sides import swapped_structures
from bids_lesionsim.anatomy.structures import PAPER_VALUES
from bids_lesionsim.external import Job
from bids_lesionsim.imaging.volume import Image, Labels


def checked_structures(output: str, scheme: Mapping[int, int], t1w: Image, job: Job) -> Labels:
    structures = {theirs: ours for theirs, ours in scheme.items() if ours in PAPER_VALUES}
    labels = take_back(output, structures, t1w, job)
    if np.mean(t1w.data[labels.data != 0] == 0) > 0.5:
        raise job.failure(f"The labels of {output} lie outside the brain, as if in another space")
    if swapped := swapped_structures(labels):
        raise job.failure(f"{output} has its left on the right ({', '.join(swapped)})")
    return labels
