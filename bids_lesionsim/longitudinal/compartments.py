"""The parts of the brain that each change in volume as one."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, PAPER_STRUCTURES, VENTRICLES, sums_of
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import LARGEST_LABEL, Labels
from bids_lesionsim.longitudinal.space import Lattice
from bids_lesionsim.longitudinal.visit import PreparedVisit
from bids_lesionsim.registration.elastic import ElasticModel
from bids_lesionsim.registration.nonrigid import pull_cells
from bids_lesionsim.registration.transforms import Warp

OTHER_TISSUE = "other tissue"
COMPARTMENTS = (*(structure.name for structure in ALL_STRUCTURES), OTHER_TISSUE)
_OTHER_CSF = len(COMPARTMENTS)
# What is reported, and which compartments each is made of.
MEMBERS = {
    **{structure.name: (structure.name,) for structure in PAPER_STRUCTURES},
    **{total.name: total.members for total in sums_of(PAPER_STRUCTURES)},
    **{structure.name: (structure.name,) for structure in VENTRICLES},
    "Brain": (*(structure.name for structure in PAPER_STRUCTURES), OTHER_TISSUE),
}
MEASURES = {name: np.isin(COMPARTMENTS, members) for name, members in MEMBERS.items()}
IS_TISSUE = MEASURES["Brain"]

_CSF_BULK = 0.2
# These have few visible edges. Left free, they would seem to change by years' worth overnight.
_RESTRAINT = 0.12 * (MEASURES["Pallidum"] | MEASURES["Amygdala"] | MEASURES["Accumbens-area"])
# A label misses the true outline by about a voxel. Taken as sharp, it would dilute the change
# of its structure with the stillness of what lies around.
_LABEL_DOUBT_CELLS = 0.5


def compartment_shares(
    visits: Sequence[PreparedVisit], warps: Sequence[Warp], lattice: Lattice
) -> Array:
    """How much of each cell each compartment fills, on average over the visits that show it."""
    size = len(lattice.cells)
    numbers = np.full(LARGEST_LABEL + 1, _OTHER_CSF, Labels.dtype)
    for number, structure in enumerate(ALL_STRUCTURES):
        numbers[list(structure.values)] = number
    counts = np.zeros((_OTHER_CSF + 2) * size, np.float32)
    for visit, warp in zip(visits, warps, strict=True):
        parts = numbers.take(visit.labels.data)
        parts[(parts == _OTHER_CSF) & visit.tissue.data] = COMPARTMENTS.index(OTHER_TISSUE)
        # Beyond the field of view, a visit has 0.
        pulled = np.zeros(lattice.grid.shape, Labels.dtype)
        pull_cells(warp, visit.labels.with_data(parts + 1), lattice.cells, lattice.grid, pulled)
        for numbers_seen in pulled.take(lattice.voxels):
            counts[numbers_seen * np.int64(size) + np.arange(size)] += 1
    seen = counts.reshape(-1, size)[1:]
    return seen[:_OTHER_CSF] / np.maximum(seen.sum(axis=0), 1)


def elastic_model(shares: Array, lattice: Lattice) -> ElasticModel:
    likely = np.stack([lattice.smoothed(share, _LABEL_DOUBT_CELLS) for share in shares])
    tissue = likely[IS_TISSUE].sum(axis=0)
    bulk = 1 / (tissue + (1 - tissue) / _CSF_BULK)
    return ElasticModel(lattice.region, sparse.csr_array(likely), bulk, _RESTRAINT)
