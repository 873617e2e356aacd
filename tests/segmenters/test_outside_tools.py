"""FSL's and FreeSurfer's programs. Tests that take `spacing_mm` also meet the real ones."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bids_lesionsim.anatomy import fsl
from bids_lesionsim.anatomy.structures import PAPER_VALUES, only_structures
from bids_lesionsim.errors import MissingInputError, ToolFailedError, ToolInterruptedError
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.segmenters.apply import apply_method
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.segmenters.registry import SegmenterOptions, find_segmenter
from tests.standins.install import install_standins
from tests.standins.scans import agreement, awkward_workspace, scan

EXAMPLES = Path(__file__).parents[2] / "examples"
OPTIONS = SegmenterOptions(definitions=tuple(EXAMPLES.glob("*.toml")))
SUBCORTICAL = replace(OPTIONS, freesurfer_stage="subcortical")


@pytest.fixture
def home(tmp_path, monkeypatch):
    return install_standins(tmp_path / "tools", monkeypatch)


@pytest.fixture(params=["stand-in", "real"])
def spacing_mm(request, program):
    """Sets `program` up, and gives the voxel size to try it at."""
    if request.param == "stand-in":
        request.getfixturevalue("home")
        return 4.0
    if not shutil.which(program):
        pytest.skip(f"needs `{program}` on PATH")
    return 1.0


def segment(name, tmp_path, options=OPTIONS):
    method, segmenter = parse_method(name), find_segmenter(name, options)
    return apply_method(method, segmenter, scan()[0], [], awkward_workspace(tmp_path)).require()


@pytest.mark.parametrize(
    ("name", "program", "skull", "options"),
    [
        pytest.param("first", "run_first_all", False, OPTIONS, id="first-stripped"),
        pytest.param("first", "run_first_all", True, OPTIONS, id="first-head"),
        pytest.param("freesurfer", "recon-all", False, SUBCORTICAL, id="freesurfer-stripped"),
        pytest.param("freesurfer", "recon-all", True, OPTIONS, id="freesurfer-head"),
        pytest.param("samseg", "run_samseg", False, OPTIONS, id="samseg"),
        pytest.param("synthseg", "mri_synthseg", False, OPTIONS, id="synthseg"),
        pytest.param("mysamseg", "run_samseg", False, OPTIONS, id="samseg.toml"),
        pytest.param("fastsurfer", "run_fastsurfer.sh", False, OPTIONS, id="fastsurfer.toml"),
    ],
)
def test_the_structures_come_back_on_the_scans_grid(tmp_path, spacing_mm, name, skull, options):
    t1w, truth = scan(spacing_mm, skull=skull)
    segmenter, workspace = find_segmenter(name, options), awkward_workspace(tmp_path, threads=2)
    assert segmenter.versions()[name]
    labels = apply_method(parse_method(segmenter.name), segmenter, t1w, [], workspace).require()
    assert labels.grid is t1w.grid
    assert set(np.unique(labels.data)) == {0, *PAPER_VALUES}
    assert agreement(labels, truth) > 0.6
    assert not list(workspace.scratch.iterdir())


@pytest.mark.parametrize("program", ["bet"])
def test_bet_finds_the_brain(tmp_path, spacing_mm):
    head, _ = scan(spacing_mm, skull=True)
    mask = fsl.bet(head, awkward_workspace(tmp_path))
    assert fsl.versions("bet")["bet"]
    brain_mm3 = np.count_nonzero(scan(spacing_mm)[0].data) * spacing_mm**3
    assert mask.volume_mm3 == pytest.approx(brain_mm3, rel=0.2)
    assert mask.data[scan(spacing_mm, skull=True)[1].data > 0].mean() > 0.95


@pytest.mark.parametrize("program", ["fast"])
def test_fast_classes_the_whole_brain_from_dark_to_bright(tmp_path, spacing_mm):
    t1w, _ = scan(spacing_mm)
    brain = Mask(t1w.data > 0, t1w.grid)
    t1w = t1w.with_data(np.where(t1w.data < 250, -t1w.data, t1w.data))
    tissue = fsl.fast(t1w, brain, awkward_workspace(tmp_path))
    assert np.array_equal(tissue.data > 0, brain.data)
    csf, grey, white = (t1w.data[tissue.data == value].mean() for value in (1, 2, 3))
    assert csf < grey < white


def test_the_container_example_reaches_its_files_through_its_volume(tmp_path, home):
    assert agreement(segment("fastsurferdocker", tmp_path), scan()[1]) > 0.6


def test_a_sheared_scan_gets_its_labels_voxel_for_voxel(tmp_path, home):
    t1w, _ = scan()
    skew = np.array([[1, 0.1, 0, 30], [0.1, 1, 0.1, -70], [0, 0.1, 1, 9], [0, 0, 0, 1]])
    sheared = Image(t1w.data, Grid(t1w.grid.shape, skew @ t1w.grid.affine))
    labels = find_segmenter("samseg", OPTIONS).segment(sheared, [], awkward_workspace(tmp_path))
    assert labels.grid is sheared.grid
    assert agreement(only_structures(labels), segment("samseg", tmp_path)) > 0.85


@pytest.mark.parametrize(
    ("name", "fault", "error", "message"),
    [
        ("first", "no output", ToolFailedError, "without writing first_all_fast_firstseg"),
        ("first", "step error", ToolFailedError, "step of FIRST"),
        ("first", "lost structure", ToolFailedError, "lacks Right-Accumbens"),
        ("first", "bad affine", ToolFailedError, "labels"),
        ("first", "full disk", ToolInterruptedError, "disk space"),
        ("freesurfer", "crash", ToolFailedError, "recon-all exited with code 1"),
        ("samseg", "truncated", ToolFailedError, "cannot be used"),
        ("samseg", "other space", ToolFailedError, "within the scan"),
        ("samseg", "mirrored", ToolFailedError, "left on the right"),
    ],
)
def test_a_bad_result_is_never_taken(tmp_path, home, monkeypatch, name, fault, error, message):
    monkeypatch.setenv("STANDIN_FAULT", fault)
    with pytest.raises(error, match=message):
        segment(name, tmp_path)
    assert "$ " in (tmp_path / "task.log").read_text()


def test_first_keeps_to_its_threads(tmp_path, home):
    find_segmenter("first", OPTIONS).segment(scan()[0], [], awkward_workspace(tmp_path, threads=3))
    assert "fsl_sub runs 3 at once" in (tmp_path / "task.log").read_text()


def test_freesurfer_8_uses_the_papers_method_and_the_given_licence(tmp_path, monkeypatch):
    home = install_standins(tmp_path / "tools", monkeypatch, freesurfer="8.1.0")
    monkeypatch.setenv("FS_V8_XOPTS", "1")
    licence = (home / "license.txt").rename(tmp_path / "my licence.txt")
    segment("freesurfer", tmp_path, replace(OPTIONS, fs_license_file=licence))
    assert "aseg by GCA" in (tmp_path / "task.log").read_text()


def test_freesurfers_stage_is_part_of_its_version(home):
    full, short = (find_segmenter("freesurfer", o).versions() for o in (OPTIONS, SUBCORTICAL))
    assert full["recon-all"] == "freesurfer-standin-7.4.1"
    assert full != short


@pytest.mark.parametrize(
    ("name", "removed", "remedy"),
    [
        ("first", "bin/run_first_all", "Install FSL"),
        ("first", "bin/bc", "`bc` package"),
        ("first", "etc/fslversion", "does not hold FSL"),
        ("first", "data/first/models_336_bin", "fsl-data_first_models"),
        ("first", "data/standard", "fsl-data_standard"),
        ("freesurfer", "license.txt", "--fs-license-file"),
        ("freesurfer", "build-stamp.txt", "SetUpFreeSurfer.sh"),
        ("synthseg", "bin/mri_synthseg", "Install FreeSurfer"),
        ("samseg", "bin/run_samseg", "pip install --pre samseg"),
        ("vote", "bin/bet", "apt install elastix"),
    ],
)
def test_a_method_that_cannot_run_says_how_to_get_it(home, monkeypatch, name, removed, remedy):
    monkeypatch.setenv("PATH", str(home / "bin"))
    (home / removed).rename(home / "removed")
    with pytest.raises(MissingInputError, match=remedy):
        find_segmenter(name, OPTIONS).versions()


def test_tools_installed_as_packages_give_the_packages_version(home):
    (home / "etc" / "fslversion").unlink()
    (home / "conda-meta").mkdir()
    (home / "conda-meta" / "fsl-bet2-2111.8-h1_0.json").touch()
    assert fsl.versions("bet") == {"bet": "fsl-bet2-2111.8-h1_0"}
    record = home / "lib" / "python3.11" / "site-packages" / "samseg-0.4a0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: samseg\nVersion: 0.4a0\n")
    assert find_segmenter("samseg", OPTIONS).versions()["samseg"] == "0.4a0"
