"""Slices as pictures: the brain and nothing around it, true to scale, the left on the left."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import PIL.Image
from PIL import ImageColor, ImageDraw, ImageFont

from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, DEEP_GREY, only_structures
from bids_lesionsim.imaging.grid import Array, Box, box_between
from bids_lesionsim.imaging.volume import LARGEST_LABEL, Image, Labels, Mask

Picture = PIL.Image.Image

SAGITTAL, CORONAL, AXIAL = range(3)
LESION_COLOUR = "#ff4a1c"
# A left structure and its right twin share a colour.
_HUES = {
    "Tha": "#2fb4ff",
    "Cau": "#f0e442",
    "Put": "#ff8ad0",
    "Pal": "#00d09a",
    "Hip": "#ffa800",
    "Amy": "#8ff5ff",
    "Acc": "#ffffff",
    "BS": "#a58cff",
    "LV": "#9be15d",
    "3V": "#d9a679",
}
STRUCTURE_COLOURS = {s.value: _HUES[s.abbreviation.rpartition(".")[2]] for s in ALL_STRUCTURES}

_MARGIN_MM = 8
_CLOSE_UP_MARGIN_MM = 14
_WHOLE_BRAIN_MM = 130  # A narrower view is a close-up, and has room for bolder outlines.
_LONGER_SIDE_PX = 440
_BRIGHTEST_GREY = 215  # Leaves room for an outline to stand out from white matter.


@dataclass(frozen=True, eq=False)
class Slice:
    """One plane of a grid. Whatever is drawn on it has the same frame and grey scale."""

    brain: Mask
    window: tuple[float, float]
    axis: int
    box: Box

    @property
    def _extent_mm(self) -> Array:
        voxels = [part.stop - part.start for part in self.box]
        return np.delete(voxels * self.brain.grid.spacing_mm, self.axis)

    @property
    def size_px(self) -> tuple[int, int]:
        width, height = np.ceil(self._extent_mm / self._extent_mm.max() * _LONGER_SIDE_PX)
        return int(width), int(height)

    def grey(self, image: Image) -> Picture:
        """The image within the brain, with the two sides named."""
        low, high = self.window
        level = np.clip((self._plane(image.data) - low) / (high - low), 0, 1) * _BRIGHTEST_GREY
        picture = PIL.Image.fromarray((level * self._plane(self.brain.data)).astype(np.uint8))
        picture = picture.resize(self.size_px, PIL.Image.Resampling.BICUBIC)
        draw, font = ImageDraw.Draw(picture), ImageFont.load_default(18)
        sides = "PA" if self.axis == SAGITTAL else "LR"
        for side, x in zip(sides, (14, picture.width - 14), strict=True):
            draw.text((x, 16), side, 255, font, "mm", stroke_width=2, stroke_fill=0)
        return picture

    def outline(self, regions: Labels | Mask, colours: Mapping[int, str] | str) -> Picture:
        """The inner edge of each region that has a colour, on a transparent ground."""
        colours = {1: colours} if isinstance(colours, str) else colours
        # A picture's palette has 256 entries, so regions are numbered by their colours' order.
        numbers = np.zeros(LARGEST_LABEL + 1, np.uint8)
        numbers[list(colours)] = 1 + np.arange(len(colours)) % 255
        values = self._enlarged(numbers.take(self._plane(regions.data)))
        width_px = 2 if self._extent_mm.max() > _WHOLE_BRAIN_MM else 3
        shifted = [np.roll(values, px, axis) for px in (-width_px, width_px) for axis in (0, 1)]
        palette = np.zeros((256, 4), np.uint8)
        for value, colour in colours.items():
            palette[numbers[value]] = ImageColor.getcolor(colour, "RGBA")
        picture = PIL.Image.fromarray(values * np.any([values != s for s in shifted], axis=0))
        picture.putpalette(palette.tobytes(), "RGBA")
        return picture

    def wash(self, values: Image, palette: Array) -> Picture:
        """Values in (0, 1] through a palette of 256 RGBA bytes; zero stays transparent."""
        levels = self._enlarged(np.ceil(np.clip(self._plane(values.data), 0, 1) * 255))
        return PIL.Image.fromarray(palette[levels] * (levels > 0)[..., None])

    def _plane(self, data: Array) -> Array:
        return np.rot90(data[self.box].squeeze(self.axis))

    def _enlarged(self, plane: Array) -> Array:
        picture = PIL.Image.fromarray(plane.astype(np.uint8))
        return np.asarray(picture.resize(self.size_px, PIL.Image.Resampling.NEAREST))


class Slicer:
    """Chooses slices of one brain, all with the grey scale of the `reference` image."""

    def __init__(self, reference: Image, brain: Mask) -> None:
        self._brain = brain
        self._box = brain.grid.box_around(brain.data, _MARGIN_MM)
        inside = reference.data[self._box][brain.data[self._box]]
        low, white, high = np.percentile(inside[:: 1 + inside.size // 50_000], [0.2, 90, 99.5])
        # Enhancing vessels would leave the brain itself dark.
        high = min(high, low + 1.3 * (white - low))
        self._window = (float(low), float(high) if high > low else float(low) + 1)

    def at(self, axis: int, index: int) -> Slice:
        return self._cut(self._box, axis, index)

    def through(self, axis: int, *masks: Array) -> Slice:
        """The plane that holds most of all the masks at once; of the brain, if they are empty."""
        others = tuple(other for other in range(3) if other != axis)
        areas = [mask[self._box].sum(axis=others, dtype=np.int32) for mask in masks]
        if not np.any(areas):
            areas = [self._brain.data[self._box].sum(axis=others, dtype=np.int32)]
        best = int(np.prod(np.add(areas, 1.0), axis=0).argmax())
        return self.at(axis, self._box[axis].start + best)

    def close_up(self, axis: int, subject: Array, *masks: Array) -> Slice:
        """A square around a non-empty `subject`, on the plane that `through` would choose."""
        grid = self._brain.grid
        ends = np.array([(part.start, part.stop) for part in grid.box_around(subject)])
        extent_mm = np.delete(np.ptp(ends, axis=1) * grid.spacing_mm, axis).max()
        reach = (extent_mm / 2 + _CLOSE_UP_MARGIN_MM) / grid.spacing_mm
        box = box_between(*np.clip(ends.mean(axis=1) + np.outer([-1, 1], reach), 0, grid.shape))
        return self._cut(box, axis, self.through(axis, subject, *masks).box[axis].start)

    def _cut(self, box: Box, axis: int, index: int) -> Slice:
        x, y, z = (slice(index, index + 1) if i == axis else part for i, part in enumerate(box))
        return Slice(self._brain, self._window, axis, (x, y, z))


def deep_grey(labels: Labels) -> Array:
    """The paired structures, to choose slices by: the brainstem would outweigh them all."""
    return only_structures(labels, DEEP_GREY).data > 0


def layered(base: Picture, *overlays: Picture) -> Picture:
    result = base.convert("RGB")
    for overlay in overlays:
        coloured = overlay.convert("RGBA")
        result.paste(coloured, mask=coloured)
    return result


def captioned(caption: str, picture: Picture) -> Picture:
    sheet = PIL.Image.new("RGB", (_LONGER_SIDE_PX, picture.height + 44))
    sheet.paste(picture, ((sheet.width - picture.width) // 2, 0))
    middle = (sheet.width // 2, picture.height + 18)
    ImageDraw.Draw(sheet).text(middle, caption, "white", ImageFont.load_default(28), "mm")
    return sheet


def tiled(rows: list[list[Picture]]) -> Picture:
    """Pictures in a table, each centred in its cell, on black."""
    width = max(picture.width for row in rows for picture in row)
    height = max(picture.height for row in rows for picture in row)
    sheet = PIL.Image.new("RGB", (width * max(map(len, rows)), height * len(rows)))
    for j, row in enumerate(rows):
        for i, picture in enumerate(row):
            left, top = (width - picture.width) // 2, (height - picture.height) // 2
            sheet.paste(picture, (i * width + left, j * height + top))
    return sheet
