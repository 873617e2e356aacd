"""Tells which structures a scan does not wholly show, for its field of view or for blanking."""

from collections.abc import Iterable, Sequence

import numpy as np

from bids_lesionsim.anatomy.structures import LATERAL_VENTRICLES, PAPER_STRUCTURES, Structure
from bids_lesionsim.anatomy.template_fit import coarse_template
from bids_lesionsim.imaging.filters import dilate
from bids_lesionsim.imaging.grid import Box, Grid
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Labels, Mask
from bids_lesionsim.registration.transforms import Linear

# An axis, and the index of the last slice on it that shows the brain.
Face = tuple[int, int]

_WIDEST_CORD_MM2, _DOME_DEPTH_MM = 450.0, 6.0
# An affine fit misplaces the brainstem's lower end by about this much.
_MISFIT_MM = 8.0
# The template's medulla runs on below this, and many a stripped brain's does not.
_LOWEST_EXPECTED_MM = -62.0
_LEAST_BLANK_SHARE = 0.02
# Labels stop a little short of a cut.
_TOUCHING_MM = 2.0


def cut_faces(seen: Mask, *, stripped: bool) -> list[Face]:
    """Where the brain ends in a flat face. `seen` is its voxels that are not blank."""
    faces, grid = [], seen.grid
    for axis, spacing_mm in enumerate(grid.spacing_mm):
        others = tuple(other for other in range(3) if other != axis)
        areas_mm2 = np.count_nonzero(seen.data, others) * grid.voxel_mm3 / spacing_mm
        depth = int(np.ceil(_DOME_DEPTH_MM / spacing_mm))
        for outward in -1, 1:
            padded = np.pad(areas_mm2, depth)
            beyond, within_brain = (
                np.roll(padded, -n)[depth:-depth] for n in (outward, -outward * depth)
            )
            # A whole brain ends in a dome, which widens quickly, or in the narrow spinal cord.
            flat = (beyond == 0) & (areas_mm2 > np.maximum(_WIDEST_CORD_MM2, within_brain / 2))
            # A stripped scan's view may be cropped to its brain, and a head's never is.
            edge = 0 if outward < 0 else -1
            flat[edge] |= not stripped and areas_mm2[edge] > 0
            faces += [(axis, index) for index in np.flatnonzero(flat).tolist()]
    return faces


def slab_around(face: Face, reach_mm: float, grid: Grid) -> Box:
    axis, index = face
    reach = int(reach_mm / grid.spacing_mm[axis] + 1e-3)
    near = slice(max(index - reach, 0), index + reach + 1)
    x, y, z = (near if other == axis else slice(None) for other in range(3))
    return x, y, z


def touching(labels: Labels, faces: Iterable[Face], structures: Sequence[Structure]) -> set[str]:
    """The structures whose labels reach a cut."""
    slabs = (labels.data[slab_around(face, _TOUCHING_MM, labels.grid)] for face in faces)
    values = {value for slab in slabs for value in np.unique(slab).tolist()}
    return {structure.name for structure in structures if not values.isdisjoint(structure.values)}


def out_of_view(seen: Mask, faces: Iterable[Face], to_template: Linear) -> set[str]:
    """The structures that the template has where the scan shows nothing, for a cut of any shape."""
    template, labels = coarse_template()
    shown = to_template.inverse().pull(seen, labels.grid)
    ventricles = Mask(np.isin(labels.data, LATERAL_VENTRICLES), labels.grid)
    if shown.data[ventricles.data].mean() < 0.5 < shown.data[labels.data > 0].mean():
        # Stripping took the CSF too, and the ventricles may be far larger than the template's.
        shown = shown.with_data(shown.data | within(ventricles, 2 * _MISFIT_MM).data)
    labelled = np.argwhere(labels.data)
    expected = labelled[labels.grid.to_world(labelled)[:, 2] > _LOWEST_EXPECTED_MM]
    voxels = tuple(expected.T)
    missing = ~within(shown, _MISFIT_MM).data[voxels]
    in_scan = seen.grid.to_voxels(to_template.inverse().map_points(labels.grid.to_world(expected)))
    for axis, index in faces:
        missing |= np.abs(in_scan[:, axis] - index) * seen.grid.spacing_mm[axis] < _TOUCHING_MM / 2
    # Deep in the brain no misfit explains a solid blank, however small.
    surface = dilate(template.image.data == 0, round(_MISFIT_MM / labels.grid.spacing_mm[0]))
    blank = ~(dilate(shown.data, 1) | surface)[voxels]
    return {
        structure.name
        for structure in PAPER_STRUCTURES
        for inside in [labels.data[voxels] == structure.value]
        if missing[inside].any() or blank[inside].mean() > _LEAST_BLANK_SHARE
    }
