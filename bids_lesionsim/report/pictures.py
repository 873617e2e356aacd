"""The picture by which to check one segmentation or one fill."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from bids_lesionsim import store
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, BRAINSTEM
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.report.slices import (
    AXIAL,
    CORONAL,
    LESION_COLOUR,
    SAGITTAL,
    STRUCTURE_COLOURS,
    Picture,
    Slice,
    Slicer,
    layered,
    tiled,
)

_PLANES = (AXIAL, CORONAL, SAGITTAL)
# A slice shows a structure if it has this share of the structure's largest cross-section.
_FAIR_SHARE = 0.4
_TEXT_PX, _LINE_PX, _MARGIN_PX = 20, 28, 14
_WARNING_COLOUR = "#ffc55c"


def write_check_picture(
    path: Path,
    title: str,
    warnings: Sequence[str],
    t1w: Image,
    brain: Mask,
    *,
    labels: Labels | None = None,
    lesions: Mask | None = None,
    filled: Image | None = None,
) -> None:
    """Write a PNG: above, the scan and its lesions; below, the fill or the labels."""
    slicer = Slicer(t1w, brain)
    if labels and labels.data.any():
        cuts = list(_showing_every_structure(slicer, labels))
    else:
        cuts = [slicer.through(axis, *([lesions.data] if lesions else [])) for axis in _PLANES]
    given, made = [], []
    for cut in cuts:
        scan = cut.grey(t1w)
        given.append(layered(scan, cut.outline(lesions, LESION_COLOUR)) if lesions else scan)
        if labels:
            made.append(layered(scan, cut.outline(labels, STRUCTURE_COLOURS)))
        elif filled:
            made.append(cut.grey(filled))
    legend = ({"Lesion mask": LESION_COLOUR} if lesions else {}) | (
        _legend(labels) if labels else {}
    )
    sheet = _annotated(tiled([given, made] if made else [given]), title, warnings, legend)
    with store.atomic_path(path) as partial:
        sheet.save(partial, "PNG", compress_level=1)


def _showing_every_structure(slicer: Slicer, labels: Labels) -> Iterator[Slice]:
    """The planes in turn, each through the most of what is not yet shown."""
    voxels = np.argwhere(labels.data)
    values, which = np.unique(labels.data[tuple(voxels.T)], return_inverse=True)
    unshown = np.ones(which.max() + 1, np.bool_)
    for count, axis in enumerate(cycle(_PLANES)):
        if count >= len(_PLANES) and not unshown.any():
            return
        areas = np.zeros((len(unshown), labels.grid.shape[axis]))
        np.add.at(areas, (which, voxels[:, axis]), 1)
        shares = areas / areas.max(axis=1, keepdims=True)
        # The first sagittal slice is the midline, which alone shows the brainstem's length.
        is_midline = count == _PLANES.index(SAGITTAL) and BRAINSTEM.value in values
        wanted = values == BRAINSTEM.value if is_midline else unshown
        index = int((wanted @ (shares >= _FAIR_SHARE).astype(int) + shares.mean(axis=0)).argmax())
        unshown &= shares[:, index] < _FAIR_SHARE
        yield slicer.at(axis, index)


def _legend(labels: Labels) -> dict[str, str]:
    present = set(np.unique(labels.data[labels.data > 0]).tolist())
    return {
        structure.name.removeprefix("Left-").removeprefix("Right-"): STRUCTURE_COLOURS[
            structure.value
        ]
        for structure in ALL_STRUCTURES
        if structure.value in present
    }


def _annotated(
    slices: Picture, title: str, warnings: Sequence[str], legend: dict[str, str]
) -> Picture:
    font = ImageFont.load_default(_TEXT_PX)
    letters = int((slices.width - 2 * _MARGIN_PX) / (0.55 * _TEXT_PX))
    lines = [(title, "white")]
    lines += [(line, _WARNING_COLOUR) for text in warnings for line in textwrap.wrap(text, letters)]
    keys, x, y = [], float(_MARGIN_PX), 2 * _MARGIN_PX + _LINE_PX * len(lines) + slices.height
    for name, colour in legend.items():
        if x + font.getlength(name) > slices.width:
            x, y = _MARGIN_PX, y + _LINE_PX
        keys.append((x, y, name, colour))
        x += font.getlength(name) + _LINE_PX
    sheet = PIL.Image.new("RGB", (slices.width, y + _LINE_PX + _MARGIN_PX))
    sheet.paste(slices, (0, _MARGIN_PX + _LINE_PX * len(lines)))
    draw = ImageDraw.Draw(sheet)
    for row, (text, colour) in enumerate(lines):
        draw.text((_MARGIN_PX, _MARGIN_PX + row * _LINE_PX), text, colour, font)
    for left, top, name, colour in keys:
        draw.text((left, top), name, colour, font)
    return sheet
