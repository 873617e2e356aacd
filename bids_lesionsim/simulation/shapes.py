"""Where each of a donor's lesions lies in a host, and what shape it has there."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from bids_lesionsim.imaging.grid import Array, Box, Grid, box_between
from bids_lesionsim.imaging.morphology import Numbered, widen
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration.protocol import Alignment
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.simulation.blending import margin_mm
from bids_lesionsim.simulation.dictionary import CENTRE_COLUMNS, LesionDictionary
from bids_lesionsim.simulation.preparation import PreparedScan
from bids_lesionsim.simulation.stiffening import stiffened

_INVERSION_STEPS = 60
# Well below 1, so that the steps still converge where the warp stretches severalfold.
_INVERSION_RATE = 0.3
# Stiffening can take a lesion this far beyond where the plain warp has it.
_STIFFENING_REACH_MM = 12.0


@dataclass(frozen=True, eq=False)
class Shape:
    """A lesion in a box of the host: what shows on T1w, and all that was drawn.

    `transform` brought them from the donor, where `in_donor` is the box around what was drawn.
    """

    lesion: int
    box: Box
    visible: Mask
    drawn: Mask
    transform: Linear | Warp
    in_donor: Box | None = None


def carry_shapes(
    host: PreparedScan, dictionary: LesionDictionary, alignment: Alignment, settings: Settings
) -> Iterator[Shape]:
    """`WM` lesions are moved rigidly. `LV` lesions bend with the ventricle that they lie on."""
    table, warp, grid = dictionary.table, alignment.nonrigid, host.grid
    local, margin = settings.matching == "local", margin_mm(settings)
    brain_box = grid.box_around(host.brain.data)

    def warp_whole(numbers: Numbered) -> Numbered:
        return warp.pull(numbers, grid.crop(brain_box)).uncrop(brain_box, grid)

    # The paper places the specks within another lesion's drawn mask on their own.
    sources = [dictionary.drawn] if local else [dictionary.drawn, dictionary.lesions]
    warped = [warp_whole(numbers) for numbers in sources]
    donor_boxes, host_boxes = _boxes(sources), _boxes(warped)
    centres_mm = table[CENTRE_COLUMNS].to_numpy(float)
    for number, kind, donor_mm, host_mm in zip(
        table["lesion"], table["type"], centres_mm, _fixed_points(warp, centres_mm), strict=True
    ):
        if number not in donor_boxes:
            continue
        in_donor = donor_boxes[number]
        visible, drawn = (n.part(number, in_donor) for n in (dictionary.lesions, dictionary.drawn))
        transform: Linear | Warp
        if kind == "LV" and not local:
            if number in host_boxes:
                box = widen(host_boxes[number], margin, grid)
                yield Shape(
                    number, box, warped[1].part(number, box), warped[0].part(number, box), warp
                )
            continue
        if kind == "LV" and number in host_boxes:
            reach = widen(host_boxes[number], _STIFFENING_REACH_MM, grid)
            csf = ~host.parenchyma.data[reach]
            transform = stiffened(alignment, warped[0].part(number, reach), csf, drawn)
            found = transform.pull(drawn, grid.crop(reach)).uncrop(reach, grid).data
            tight = grid.box_around(found) if found.any() else host_boxes[number]
        else:
            transform = _centred(alignment.rigid, host_mm, donor_mm)
            tight = _box_reached(drawn.grid, transform, grid)
        box = widen(tight, margin, grid)
        carry = _by_partial_volume if local else _by_nearest_neighbour
        visible, drawn = (carry(mask, transform, grid.crop(box)) for mask in (visible, drawn))
        yield Shape(number, box, visible, drawn, transform, in_donor)


def pull_averaged(image: Image, transform: Linear | Warp, onto: Grid) -> Array:
    """Each voxel of `onto` averages all that it covers, as a thick slice does."""
    counts = np.rint(onto.spacing_mm / image.grid.spacing_mm).clip(1).astype(int)
    total = np.zeros(onto.shape, np.float32)
    for index in np.ndindex(*counts):
        affine = onto.affine.copy()
        affine[:3, 3] = onto.to_world(np.add(index, 0.5) / counts - 0.5)
        total += transform.pull(image, Grid(onto.shape, affine)).data
    return total / np.float32(counts.prod())


def _by_nearest_neighbour(mask: Mask, transform: Linear | Warp, onto: Grid) -> Mask:
    return transform.pull(mask, onto)


def _by_partial_volume(mask: Mask, transform: Linear | Warp, onto: Grid) -> Mask:
    """The fullest voxels, as many as keep the volume: a cut at half would shrink small lesions."""
    affine = mask.grid.affine.copy()
    affine[:3, 3] = mask.grid.to_world([-1, -1, -1])
    padded = np.pad(mask.data, 1)
    shares = pull_averaged(Image(padded, Grid(padded.shape, affine)), transform, onto)
    touched = np.flatnonzero(shares)
    fullest = touched[np.argsort(-shares.flat[touched], kind="stable")]
    carried = np.zeros(onto.shape, np.bool_)
    carried.flat[fullest[: round(float(shares.sum()))]] = True
    return Mask(carried, onto)


def _boxes(volumes: list[Numbered]) -> dict[int, Box]:
    """For each number, the box around it in all of the volumes."""
    boxes: dict[int, Box] = {}
    for volume in volumes:
        for number, box in volume.boxes():
            axes = list(zip(box, boxes.get(number, box), strict=True))
            boxes[number] = box_between(
                [min(a.start, b.start) for a, b in axes], [max(a.stop, b.stop) for a, b in axes]
            )
    return boxes


def _centred(rigid: Linear, host_mm: Array, donor_mm: Array) -> Linear:
    """Turns as the rigid fit does, and maps the one point to the other."""
    matrix = rigid.matrix.copy()
    matrix[:3, 3] = donor_mm - matrix[:3, :3] @ host_mm
    return Linear(matrix)


def _fixed_points(warp: Warp, moving_mm: Array) -> Array:
    """The points that the warp maps to `moving_mm`."""
    unbend = warp.linear.inverse()
    targets_mm = points_mm = unbend.map_points(moving_mm)
    for _ in range(_INVERSION_STEPS):
        miss_mm = targets_mm - unbend.map_points(warp.map_points(points_mm))
        points_mm = points_mm + _INVERSION_RATE * miss_mm
    return points_mm


def _box_reached(in_donor: Grid, transform: Linear, grid: Grid) -> Box:
    """Never empty: what lands beyond the host's grid counts as on its edge."""
    corners = list(product(*((-0.5, size - 0.5) for size in in_donor.shape)))
    corners_mm = transform.inverse().map_points(in_donor.to_world(corners))
    voxels = np.rint(grid.to_voxels(corners_mm)).clip(0, np.subtract(grid.shape, 1))
    return box_between(voxels.min(axis=0), voxels.max(axis=0) + 1)
