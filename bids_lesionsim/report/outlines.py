"""Outlines of a study's structures, whichever they are."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from bids_lesionsim.anatomy.structures import Structure
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import LARGEST_LABEL, Labels
from bids_lesionsim.report.slices import STRUCTURE_COLOURS, Picture, Slice, deep_grey


class Outlines:
    """Partners share a colour, and a structure of several labels has no lines between them."""

    def __init__(self, structures: Sequence[Structure]) -> None:
        self._first_value = np.zeros(LARGEST_LABEL + 1, Labels.dtype)
        self._colours: dict[int, str] = {}
        spare, by_name = cycle(dict.fromkeys(STRUCTURE_COLOURS.values())), dict[str | None, str]()
        for each in structures:
            self._first_value[list(each.values)] = each.value
            colour = STRUCTURE_COLOURS.get(each.value) or by_name.get(each.partner) or next(spare)
            self._colours[each.value] = by_name[each.name] = colour

    def draw(self, cut: Slice, labels: Labels) -> Picture:
        merged = np.zeros_like(labels.data)
        merged[cut.box] = self._first_value[labels.data[cut.box]]
        return cut.outline(labels.with_data(merged), self._colours)

    def focus(self, labels: Labels) -> Array:
        """The voxels to choose slices by: the deep grey matter, or failing that all structures."""
        deep = deep_grey(labels)
        return deep if deep.any() else self._first_value[labels.data] > 0
