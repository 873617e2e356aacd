"""Blocks of white matter with known tissue classes, and transforms written by hand."""

import numpy as np

from bids_lesionsim.anatomy.tissue import CSF, GM, WM
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration.protocol import Alignment
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.simulation.dictionary import list_lesions
from bids_lesionsim.simulation.placement import carry_lesions
from bids_lesionsim.simulation.preparation import PreparedScan

GRID = Grid((40, 40, 40), np.eye(4))
DEFAULTS = Settings()
# A slab, whose wall is at x = 10.
VENTRICLE = np.s_[6:10, 5:35, 5:35]
CORTEX = np.s_[2:4, 2:38, 2:38]
LESION_T1W, LESION_FLAIR = 0.7, 1.6


def region(*boxes):
    inside = np.zeros(GRID.shape, bool)
    for box in boxes:
        inside[box] = True
    return inside


def scan(
    lesions=None, *, white=100.0, grey=(), csf=VENTRICLE, levels=(0.2, 0.6), flair=False, grid=GRID
):
    """`lesions` are drawn, dark, and classed as grey matter; `grey` boxes are real grey matter.

    `levels` are how bright CSF and grey matter are on T1w, relative to white matter.
    """
    tissue = region(np.s_[2:38, 2:38, 2:38]) * WM
    tissue[region(CORTEX, *grey)] = GM
    tissue[csf] = CSF
    t1w, on_flair = np.array([0, *levels, 1])[tissue], np.array([0, 0.1, 1.2, 1])[tissue]
    if lesions is not None:
        t1w[lesions], on_flair[lesions], tissue[lesions] = LESION_T1W, LESION_FLAIR, GM
    images = {"T1w": Image(t1w * white, grid)}
    if flair:
        images["FLAIR"] = Image(on_flair * white * 3, grid)
    drawn = None if lesions is None else Mask(lesions, grid)
    return PreparedScan(images, Mask(tissue > 0, grid), Labels(tissue, grid), drawn)


def dictionary(donor, settings=DEFAULTS):
    return list_lesions("p1", donor, Mask(donor.tissue.data == CSF, donor.grid), settings)


def alignment(along_x_mm=0.0, rigid=None):
    """The host's point (x, y, z) lies at x + `along_x_mm[x, y, z]` in the donor."""
    displacement = np.zeros((3, *GRID.shape), np.float32)
    displacement[0] = along_x_mm
    still = Linear(np.eye(4))
    return Alignment(still if rigid is None else Linear(rigid), Warp(still, displacement, GRID))


def place(donor, host=None, fit=None, settings=DEFAULTS):
    host = host or scan(white=800.0)
    return carry_lesions(host, dictionary(donor, settings), fit or alignment(), settings)
