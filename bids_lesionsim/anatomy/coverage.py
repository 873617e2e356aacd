"""Tells which structures a scan does not wholly show, for its field of view or for blanking."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import ndimage

from bids_lesionsim.anatomy.flat_faces import flat_faces, flat_slices
from bids_lesionsim.anatomy.structures import LATERAL_VENTRICLES, PAPER_STRUCTURES, Structure
from bids_lesionsim.anatomy.template_fit import coarse_template
from bids_lesionsim.imaging.filters import dilate
from bids_lesionsim.imaging.grid import Array, box_between
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.imaging.zero_level import blank_value
from bids_lesionsim.registration.transforms import Linear

# Four numbers whose product with (i, j, k, 1) is that voxel's distance from a cut, in mm.
Face = Sequence[float]

# An affine fit misplaces the brainstem's lower end by about this much.
_MISFIT_MM = 8.0
# The template's medulla runs on below this, and many a stripped brain's does not.
_LOWEST_EXPECTED_MM = -62.0
_LEAST_BLANK_SHARE = 0.02
# Labels stop a little short of a cut.
_TOUCHING_MM = 2.0
# Blanking up to twice this wide shows as a gap in a label. Cisterns beside one fill up to 3% of it.
_GAP_MM, _LEAST_GAP_SHARE = 3.0, 0.05


def cut_faces(seen: Mask, *, stripped: bool) -> list[Face]:
    """Where the brain is cut. `seen` is its voxels that are not blank."""
    grid, part = seen.grid, seen.crop(seen.grid.box_around(seen.data))
    oblique = [plane @ grid.affine for plane in flat_faces(Image(part.data, part.grid))]
    along_axes = [
        grid.spacing_mm[axis] * np.append(np.eye(3)[axis], -index)
        for axis, index in flat_slices(seen, stripped=stripped)
    ]
    return [face.tolist() for face in (*along_axes, *oblique)]


def near_faces(voxels: Array, faces: Iterable[Face], reach_mm: float) -> Array:
    """For indices of shape (n, 3), whether each lies within reach of a cut."""
    near = np.zeros(len(voxels), np.bool_)
    for face in faces:
        near |= np.abs(voxels @ face[:3] + face[3]) <= reach_mm + 1e-3
    return near


def cut_structures(
    labels: Labels, t1w: Image, faces: Sequence[Face], structures: Sequence[Structure]
) -> set[str]:
    """Those whose labels reach a cut, or have blanking run through them."""
    voxels = np.argwhere(labels.data != 0)
    values = labels.data[tuple(voxels.T)]
    at_cut = set(values[near_faces(voxels, faces, _TOUCHING_MM)].tolist())
    cut = {each.name for each in structures if not at_cut.isdisjoint(each.values)}
    gaps = {each.name: _gap_share(voxels[values == each.value], t1w) for each in PAPER_STRUCTURES}
    if max(gaps.values()) > _LEAST_GAP_SHARE:
        cut |= {name for name, share in gaps.items() if share > 0}
        # Other structures have blanks of their own, such as sulci, so a gap in them tells nothing.
        cut |= {each.name for each in structures if each not in PAPER_STRUCTURES}
    return cut


def _gap_share(own: Array, t1w: Image) -> float:
    """The blank voxels between a structure's parts, as a share of those that it has."""
    if not len(own):
        return 0.0
    first = own.min(axis=0)
    is_blank = t1w.data[box_between(first, own.max(axis=0) + 1)] == blank_value(t1w)
    if not is_blank.any():
        return 0.0
    shown = np.zeros_like(is_blank)
    shown[tuple((own - first).T)] = True
    reach = np.ceil(_GAP_MM / t1w.grid.spacing_mm).astype(int)
    closed = ndimage.grey_closing(np.pad(shown & ~is_blank, np.c_[reach, reach]), 2 * reach + 1)
    return np.count_nonzero(closed[box_between(reach, -reach)] & is_blank) / len(own)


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
    missing |= near_faces(in_scan, faces, _TOUCHING_MM / 2)
    # Deep in the brain no misfit explains a solid blank, however small.
    surface = dilate(template.image.data == 0, round(_MISFIT_MM / labels.grid.spacing_mm[0]))
    blank = ~(dilate(shown.data, 1) | surface)[voxels]
    return {
        structure.name
        for structure in PAPER_STRUCTURES
        for inside in [labels.data[voxels] == structure.value]
        if missing[inside].any() or blank[inside].mean() > _LEAST_BLANK_SHARE
    }
