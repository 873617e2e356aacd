import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
from PIL import ImageColor

from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.report.pictures import write_check_picture
from bids_lesionsim.report.slices import (
    AXIAL,
    CORONAL,
    LESION_COLOUR,
    SAGITTAL,
    STRUCTURE_COLOURS,
    Slicer,
)

GRID = Grid((60, 60, 20), np.diag([1.0, 1, 3, 1]))


def block(*box):
    data = np.zeros(GRID.shape, bool)
    data[box] = True
    return data


BRAIN = Mask(block(slice(10, 50), slice(10, 50), slice(3, 17)), GRID)
SCAN = Image(np.random.default_rng(0).uniform(50, 100, GRID.shape), GRID)
LEFT_FRONT_TOP = block(slice(12, 18), slice(42, 48), slice(13, 16))


@pytest.mark.parametrize(
    ("axis", "on_the_left"), [(AXIAL, True), (CORONAL, True), (SAGITTAL, False)]
)
def test_left_is_on_the_left_and_the_front_or_top_is_up(axis, on_the_left):
    cut = Slicer(SCAN, BRAIN).through(axis, LEFT_FRONT_TOP)
    rows, columns = np.nonzero(np.asarray(cut.outline(Mask(LEFT_FRONT_TOP, GRID), "red")))
    width, height = cut.size_px
    assert rows.max() < height / 2
    assert (columns.max() < width / 2) == on_the_left


def test_thick_slices_keep_their_shape():
    nine_mm_cube = block(slice(20, 29), slice(20, 29), slice(8, 11))
    cut = Slicer(SCAN, BRAIN).through(CORONAL, nine_mm_cube)
    rows, columns = np.nonzero(np.asarray(cut.outline(Mask(nine_mm_cube, GRID), "red")))
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=2)


def test_nothing_outside_the_brain_reaches_a_picture(tmp_path):
    head = SCAN.with_data(np.where(BRAIN.data, SCAN.data, 5000))
    write_check_picture(tmp_path / "head.png", "", [], head, BRAIN)
    write_check_picture(
        tmp_path / "brain.png", "", [], SCAN.with_data(SCAN.data * BRAIN.data), BRAIN
    )
    assert (tmp_path / "head.png").read_bytes() == (tmp_path / "brain.png").read_bytes()


def test_the_check_picture_has_the_lesions_above_and_the_labels_below(tmp_path):
    labels, lesions = Labels(10 * LEFT_FRONT_TOP, GRID), Mask(LEFT_FRONT_TOP, GRID)
    write_check_picture(tmp_path / "check.png", "", [], SCAN, BRAIN, labels=labels, lesions=lesions)
    halves = np.array_split(np.asarray(PIL.Image.open(tmp_path / "check.png"))[42:-56], 2)

    def shown(colour):
        return [(half == ImageColor.getrgb(colour)).all(axis=2).any() for half in halves]

    assert shown(LESION_COLOUR) == [True, False]
    assert shown(STRUCTURE_COLOURS[10]) == [False, True]


def test_with_nothing_to_look_at_the_slice_goes_through_the_brain():
    cut = Slicer(SCAN, BRAIN).through(AXIAL, np.zeros(GRID.shape, bool))
    assert BRAIN.data[cut.box].any()


def test_the_check_picture_loads_no_heavy_library():
    code = "import sys, bids_lesionsim.report.pictures; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "pandas"} & set(loaded)
