from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from bids_lesionsim.anatomy.tissue import CSF
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation.graft import Skipped, graft, place_lesions
from bids_lesionsim.simulation.histogram_matching import match_histogram
from tests.simulation.phantoms import (
    DEFAULTS,
    GRID,
    LESION_FLAIR,
    LESION_T1W,
    alignment,
    dictionary,
    place,
    region,
    scan,
)

CUBE = region(np.s_[20:24, 20:24, 20:24])
BLOCK = region(np.s_[16:30, 16:30, 16:30])
PUBLISHED = Settings(matching="histogram", blending="sequential")
X, Y, _ = np.indices(GRID.shape)


def cube_of(n_voxels):
    lesion = region(np.s_[20:24, 20:23, 20:23])
    lesion.flat[np.flatnonzero(lesion)[n_voxels:]] = False
    return lesion


def test_a_wm_lesion_keeps_its_shape_and_goes_where_the_warp_puts_its_centre():
    donor = scan(region(np.s_[20:25, 20:23, 20:24]))
    stretch = alignment((22 + (X - 27) / 2) - X)
    made = graft(place(donor, fit=stretch), DEFAULTS)
    assert np.array_equal(made.mask.data, region(np.s_[25:30, 20:23, 20:24]))
    assert made.table.loc[0, ["donor_x_mm", "x_mm"]].tolist() == [22, 27]


def test_a_wm_lesion_turns_with_the_rigid_fit():
    quarter_turn = np.array([[0, -1, 0, 99], [1, 0, 0, 99], [0, 0, 1, 99], [0, 0, 0, 1.0]])
    donor = scan(region(np.s_[18:27, 21:24, 20:23]))
    made = graft(place(donor, fit=alignment(rigid=quarter_turn)), DEFAULTS)
    assert np.array_equal(made.mask.data, region(np.s_[21:24, 18:27, 20:23]))


@pytest.mark.parametrize("settings", [DEFAULTS, PUBLISHED])
def test_an_lv_lesion_follows_the_ventricle(settings):
    wall = 10 + (Y - 5) // 6
    host = scan(csf=(wall - 4 <= X) & (wall > X) & region(np.s_[:, 5:35, 5:35]))
    donor = scan(region(np.s_[10:14, 6:34, 18:22]))
    mask = graft(place(donor, host, alignment(10 - wall), settings), settings).mask
    depths = (X - wall)[mask.data]
    assert mask.volume_mm3 > 0.85 * 448
    assert depths.max() <= 4
    assert all(depths[Y[mask.data] == y].min() <= 1 for y in range(8, 32))


def test_an_lv_lesion_that_the_warp_stretches_keeps_its_thickness_and_its_wall():
    donor = scan(region(np.s_[10:13, 12:28, 12:28]))
    doubling = alignment(-np.clip(X - 9.5, 0, None) / 2)
    assert graft(place(donor, fit=doubling, settings=PUBLISHED), PUBLISHED).mask.volume_mm3 == 1536
    mask = graft(place(donor, fit=doubling), DEFAULTS).mask
    assert mask.volume_mm3 == pytest.approx(768, rel=0.05)
    assert mask.data[11:14, 14:26, 14:26].all()
    assert not mask.data[15:].any()


def test_a_lesion_is_as_dark_as_in_the_donor_on_the_hosts_scale_of_tissues():
    host = scan(white=800, levels=(0.6, 0.88))
    made = graft(place(scan(BLOCK), host), DEFAULTS)
    # In the donor it is a quarter of the way from grey matter to white.
    assert made.images["T1w"].data[BLOCK].mean() == pytest.approx(800 * 0.91, rel=0.005)


def faint_donor():
    """A dark cube, in a drawn rim that passes for white matter, in undrawn dirty white matter."""
    donor = scan(CUBE)
    rim, dirty = region(np.s_[19:25, 19:25, 19:25]), region(np.s_[16:28, 16:28, 16:28])
    t1w = donor.images["T1w"]
    t1w = t1w.with_data(np.select([CUBE, rim, dirty], [70, 85, 93], t1w.data))
    return replace(donor, images={"T1w": t1w}, lesions=Mask(rim, GRID))


def test_the_faint_rim_and_the_dirty_white_matter_come_too():
    made = graft(place(faint_donor(), scan()), DEFAULTS)
    assert np.array_equal(made.mask.data, CUBE)
    profile = made.images["T1w"].data[23:35, 21, 21]
    # In so small a scan, the bias field takes up some of the dirty white matter.
    assert profile[:4] == pytest.approx([70, 85, 93, 93], abs=4)
    assert (profile[-2:] == 100).all()


def test_the_surround_spares_the_hosts_grey_matter_and_brings_none_of_the_donors():
    nucleus = np.s_[26:36, 10:30, 10:30]
    host = scan(grey=[nucleus], levels=(0.2, 0.97))
    made = graft(place(faint_donor(), host), DEFAULTS)
    assert not made.weights.data[27:35, 11:29, 11:29].any()
    made = graft(place(scan(CUBE, grey=[nucleus]), scan()), DEFAULTS)
    assert made.images["T1w"].data[27:36, 10:30, 10:30].min() > 97


@pytest.mark.parametrize("settings", [DEFAULTS, PUBLISHED])
def test_the_users_mask_is_neither_trimmed_nor_clipped(settings):
    donor, host = faint_donor(), scan(csf=np.s_[23:26, 10:30, 10:30])
    unseen = region(np.s_[30:33, 30:33, 10:13])
    donor = replace(donor, lesions=Mask(donor.lesions.data | unseen, GRID))
    made = graft(place(donor, host, settings=settings), settings)
    assert np.array_equal(made.drawn.data, donor.lesions.data)
    volumes = made.table[["donor_drawn_mm3", "drawn_volume_mm3", "placed_volume_mm3"]]
    assert volumes.to_numpy().tolist() == [[216, 216, 48], [27, 27, 0]]


def test_a_lesion_has_the_hosts_noise_and_not_the_donors():
    ours, theirs = np.random.default_rng(0).normal(1, 0.02, (2, *GRID.shape))
    made = graft(place(scan(BLOCK, white=100 * theirs), scan(white=800 * ours)), DEFAULTS)
    core = np.s_[19:27, 19:27, 19:27]
    lesion = made.images["T1w"].data[core].ravel()
    assert np.corrcoef(lesion, ours[core].ravel())[0, 1] > 0.9
    assert lesion.std() == pytest.approx(16, rel=0.15)


def test_a_thick_slice_averages_the_lesion_with_what_else_it_covers():
    thick = Grid(GRID.shape, np.diag([1.0, 1, 3, 1]))
    # The host's slices cover z = 17 to 19, 20 to 22, and 23 to 25.
    donor = scan(region(np.s_[16:28, 16:28, 19:25]))
    made = graft(place(donor, scan(grid=thick)), DEFAULTS)
    assert made.images["T1w"].data[22, 22, 6:9] == pytest.approx([90, 70, 80], abs=4.5)
    assert made.mask.volume_mm3 == 864


def test_a_black_hole_is_no_darker_than_the_hosts_csf():
    donor = scan(region(np.s_[18:26, 18:26, 18:26]))
    t1w = donor.images["T1w"]
    donor = replace(donor, images={"T1w": t1w.with_data(np.where(CUBE, 2, t1w.data))})
    made = graft(place(donor), DEFAULTS)
    hole = made.images["T1w"].data[CUBE]
    assert [hole.min(), np.median(hole)] == pytest.approx([160, 160], abs=1)


@pytest.mark.parametrize(("n_voxels", "status"), [(26, "dropped"), (27, "dropped"), (28, "placed")])
def test_only_lesions_above_27_mm3_are_placed(n_voxels, status):
    host = scan(grid=Grid(GRID.shape, np.diag([1.0000001] * 3 + [1])))
    assert list(graft(place(scan(cube_of(n_voxels)), host), DEFAULTS).table["status"]) == [status]


def test_the_floor_is_a_setting():
    settings = Settings(min_lesion_mm3=20)
    assert graft(place(scan(cube_of(21)), settings=settings), settings).n_lesions == 1


def test_every_lesion_is_placed_or_has_a_reason():
    boxes = {
        "too small": np.s_[13:15, 10:12, 10:12],
        "on CSF": np.s_[16:20, 28:32, 28:32],
        "placed": np.s_[22:26, 10:14, 10:14],
        "outside the brain": np.s_[33:37, 10:14, 28:32],
    }
    donor = scan(region(*boxes.values()))
    unseen = region(np.s_[28:32, 28:32, 10:14])
    donor = replace(donor, lesions=Mask(donor.lesions.data | unseen, GRID))
    # Leaves 16 mm³ of the second lesion, and pushes the last one off the brain.
    host, fit = scan(csf=np.s_[16:19, 26:34, 26:34]), alignment(np.where(X > 28, -4, 0))
    table = graft(place(donor, host, fit), DEFAULTS).table
    assert list(table["reason"].fillna("placed")) == [*boxes, "not visible on T1w"]
    assert list(table["placed_volume_mm3"]) == [0, 0, 64, 0, 0]


@pytest.mark.parametrize("drawn", [region(), region(np.s_[20:25, 20:25, 20:25])])
def test_a_donor_with_nothing_to_place_is_skipped(drawn):
    donor = replace(scan(), lesions=Mask(drawn, GRID))
    made = graft(place_lesions(scan(), dictionary(donor), DEFAULTS, None), DEFAULTS)
    assert isinstance(made, Skipped)
    assert "p1 has no lesion" in made.reason
    assert len(made.table) == drawn.any()


@pytest.mark.parametrize("settings", [DEFAULTS, PUBLISHED, Settings(blur_sigma_mm=2)])
def test_the_host_changes_only_under_the_weights_and_never_in_csf(settings):
    host = scan(white=800, csf=np.s_[23:26, 10:30, 10:30])
    edge = region(np.s_[28:32, 2:6, 20:24])
    made = graft(place(scan(CUBE | edge), host, settings=settings), settings)
    changed = made.images["T1w"].data != host.images["T1w"].data
    assert made.images["T1w"].grid is host.grid
    assert changed[made.mask.data].all()
    assert not changed[made.weights.data == 0].any()
    assert not made.weights.data[host.tissue.data <= CSF].any()
    assert made.mask.volume_mm3 == 48 + 64


@pytest.mark.parametrize("blending", ["together", "sequential"])
def test_colliding_lesions_give_their_union(blending):
    settings = Settings(matching="histogram", blending=blending)
    first, second = region(np.s_[18:22, 20:24, 20:24]), region(np.s_[26:30, 20:24, 20:24])
    # Both centres land within two voxels of each other.
    squeeze = alignment(np.clip(3 * (X - 19.5), 0, 6))
    made = graft(place(scan(first | second), fit=squeeze, settings=settings), settings)
    second = np.roll(second, -6, axis=0)
    assert np.array_equal(made.mask.data, first | second)
    both, a, b = (
        ndimage.gaussian_filter(mask.astype(float), 0.5) for mask in (first | second, first, second)
    )
    expected = both if blending == "together" else 1 - (1 - a) * (1 - b)
    assert made.weights.data == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("blending", ["together", "sequential"])
def test_a_surround_neither_erases_nor_darkens_the_next_lesion(blending):
    settings, neighbour = Settings(blending=blending), np.roll(CUBE, 6, axis=0)
    made = graft(place(scan(CUBE | neighbour), scan(), settings=settings), settings)
    for lesion in CUBE, neighbour:
        assert made.images["T1w"].data[lesion].mean() == pytest.approx(70, abs=1)


def test_the_published_blend_mixes_the_matched_donor_through_the_blurred_mask():
    donor, host = scan(CUBE), scan(white=800, grey=[np.s_[24:30, 10:30, 10:30]])
    made = graft(place(donor, host, settings=PUBLISHED), PUBLISHED)
    healthy, weights = host.images["T1w"], made.weights.data
    matched = match_histogram(donor.images["T1w"], donor.brain, healthy, host.brain).data
    expected = matched * weights + healthy.data * (1 - weights)
    assert made.images["T1w"].data == pytest.approx(expected, abs=0.01)


def test_histogram_matching_undoes_a_change_of_scale_and_ignores_the_skull():
    brain = Mask(region(np.s_[5:35, 5:35, 5:35]), GRID)
    values = np.random.default_rng(0).uniform(10, 100, GRID.shape)
    reference = Image(np.where(brain.data, values, 5000), GRID)
    matched = match_histogram(Image(values**1.5, GRID), brain, reference, brain)
    assert matched.data[brain.data] == pytest.approx(values[brain.data], abs=1)


def test_a_small_lesion_keeps_its_contrast_under_a_bias_field_and_a_half_voxel_shift():
    host = scan(white=800 * (1.3 - 0.015 * Y))
    made = graft(place(scan(cube_of(36), white=100 + Y), host, alignment(0.4)), DEFAULTS)
    ratio = made.images["T1w"].data[made.mask.data] / host.images["T1w"].data[made.mask.data]
    assert ratio.mean() == pytest.approx(LESION_T1W, abs=0.01)
    assert made.table.loc[0, "placed_contrast"] == pytest.approx(LESION_T1W, abs=0.01)


def test_a_long_lesion_follows_the_hosts_bias_field_and_not_the_donors():
    host = scan(white=800 * (0.7 + 0.015 * Y))
    donor = scan(region(np.s_[20:25, 6:34, 20:25]), white=140 - 1.5 * Y)
    along = np.s_[22, 8:32, 22]
    made = graft(place(donor, host), DEFAULTS)
    assert np.ptp(made.images["T1w"].data[along] / host.images["T1w"].data[along]) < 0.01


def test_the_donors_white_matter_leaves_no_bright_rim_on_grey_matter():
    host = scan(white=800, grey=[np.s_[24:30, 10:30, 10:30]])
    made = graft(place(scan(CUBE), host), DEFAULTS)
    assert (made.images["T1w"].data <= host.images["T1w"].data).all()


def test_other_contrasts_are_grafted_where_both_scans_have_them():
    made = graft(place(scan(CUBE, flair=True), scan(white=10, flair=True)), DEFAULTS)
    assert made.images["FLAIR"].data[CUBE].mean() == pytest.approx(30 * LESION_FLAIR, rel=0.01)
    for donor, host in [(scan(CUBE), scan(flair=True)), (scan(CUBE, flair=True), scan())]:
        assert list(graft(place(donor, host), DEFAULTS).images) == ["T1w"]
