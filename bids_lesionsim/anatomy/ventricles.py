"""The lateral ventricles: the CSF that lies where the template has them."""

import numpy as np
from scipy import ndimage

from bids_lesionsim.anatomy.structures import LATERAL_VENTRICLES
from bids_lesionsim.anatomy.template import template_labels, template_scan
from bids_lesionsim.anatomy.tissue import CSF
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Labels, Mask
from bids_lesionsim.registration.builtin import BuiltinRegistration
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.workflow.workspace import Workspace

ALGORITHM = 1

# The template's ventricles are a young brain's, and stop short of a patient's walls.
_REACH_MM = 5.0


def find_ventricles(scan: RegistrationInput, tissue: Labels, workspace: Workspace) -> Mask:
    """The ventricles' CSF. `scan.ignore` holds the lesions, which can be as dark."""
    labels = template_labels()
    warp = BuiltinRegistration().align(scan, template_scan(), workspace).nonrigid

    box = tissue.grid.box_around(scan.brain.data)
    expected = warp.pull(
        Mask(np.isin(labels.data, LATERAL_VENTRICLES), labels.grid), tissue.grid.crop(box)
    )
    csf = tissue.data[box] == CSF
    if scan.ignore is not None:
        csf &= ~scan.ignore.data[box]
    return connected_csf(expected, expected.with_data(csf)).uncrop(box, tissue.grid)


def connected_csf(expected: Mask, csf: Mask) -> Mask:
    """The CSF in `expected`, and what is joined to it nearby."""
    seeds = csf.with_data(expected.data & csf.data)
    nearby = csf.data & within(seeds, _REACH_MM).data
    return csf.with_data(ndimage.binary_propagation(seeds.data, mask=nearby))
