import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bids_lesionsim
from bids_lesionsim.cli import app, environment, tools
from tests.studies import copy_of, group, participant

ROOT = Path(__file__).parents[2]


def study(*options):
    return app.study_of(app.build_parser().parse(["in", "out", "participant", *options]))


def test_the_version_comes_from_the_version_file():
    shown = subprocess.check_output([sys.executable, ROOT / "run.py", "--version"], text=True)
    assert shown.split()[-1] == (ROOT / "version").read_text().strip()


@pytest.mark.parametrize("command", ["app", "tools"])
def test_help_loads_no_heavy_library(command):
    code = f"import sys, bids_lesionsim.cli.{command} as c; c.build_parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "pandas", "bids", "matplotlib"} & set(loaded)


def test_every_exported_name_loads():
    assert all(getattr(bids_lesionsim, name) for name in bids_lesionsim.__all__)


def test_an_option_beats_the_preset():
    chosen = study("--preset", "paper", "--tissue", "builtin", "--random_seed=3")
    assert (chosen.settings.tissue, chosen.settings.registration) == ("builtin", "niftyreg")
    assert chosen.settings.random_seed == 3
    assert list(chosen.methods) == ["freesurfer", "first", "vote"]


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ([], "quick"),
        (["--preset", "paper"], "par0009"),
        (["--preset", "paper", "--elastix-parameters", "quick"], "quick"),
    ],
)
def test_only_the_preset_has_the_published_elastix_parameters(options, parameters):
    assert study(*options).segmenter_options.elastix_parameters == parameters


def test_underscores_in_values_are_kept():
    assert study("--atlas_dir=my_atlases").atlas_dir == Path("my_atlases")


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        (["--participant-label", "nobody"], 66, "nobody"),
        (["--donor-label", "nobody"], 66, "nobody"),
        (["--ms-dir", "absent"], 66, "absent"),
        (["--methods", "fusoin"], 64, "fusoin"),
        (["--methods", "none", "fusion"], 64, "either none"),
        (["--loads", "0"], 64, "--loads"),
        (["--blur-sigma-mm", "nan"], 64, "blur_sigma_mm"),
        (["--shard", "0/2"], 64, "start at 1"),
        (["--nprocs", "1", "--omp-nthreads", "2"], 64, "--omp-nthreads"),
    ],
)
def test_a_mistake_is_named_before_any_work(small_data, tmp_path, capsys, options, code, cause):
    assert participant(small_data, tmp_path / "out", *options) == code
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_all_problems_are_listed_at_once(small_data, tmp_path, capsys):
    data = copy_of(small_data, tmp_path)
    shutil.rmtree(next(data.ms.glob("derivatives/*/sub-p1")))
    next(data.atlases.glob("derivatives/*/dseg.tsv")).unlink()
    (data.healthy / "sub-h2/anat/sub-h2_T1w.nii.gz").write_bytes(b"")
    assert participant(data, tmp_path / "out")
    message = capsys.readouterr().err
    assert all(cause in message for cause in ("sub-p1", "dseg.tsv", "sub-h2_T1w"))


def test_missing_atlases_name_the_command_that_fetches_them(small_data, tmp_path, capsys):
    assert app.main([str(small_data.healthy), str(tmp_path), "participant"]) == 66
    assert "lesionsim fetch" in capsys.readouterr().err


def test_the_group_level_needs_a_study(small_data, tmp_path, capsys):
    assert group(small_data, tmp_path) == 66
    assert "participant level first" in capsys.readouterr().err


def test_segmenting_before_simulating_names_the_other_stage(small_data, tmp_path, capsys):
    assert participant(small_data, tmp_path, "--stage", "segment", "--controls", "none") == 1
    assert "Run --stage simulate" in capsys.readouterr().err


def test_columns_and_keywords_are_taken_as_people_write_them(small_data, tmp_path):
    healthy = shutil.copytree(small_data.healthy, tmp_path / "healthy")
    (healthy / "participants.tsv").write_text("participant_id\tSite Name\nsub-h1\t007\n")
    (healthy / "dataset_description.json").write_text('{"Name": "Ours", "Keywords": null}')
    (tmp_path / "filter.json").write_text("{}")
    selection = bids_lesionsim.Selection("h1", filter_file=str(tmp_path / "filter.json"))
    chosen = bids_lesionsim.Study(str(healthy), methods=(), selection=selection)
    bids_lesionsim.run_participant(chosen, tmp_path / "out")
    results = bids_lesionsim.read_results(tmp_path / "out", group_by="Site Name")
    assert list(results.cases.database) == ["007"]


def test_a_lone_path_or_name_is_a_list_of_one(tmp_path):
    chosen = bids_lesionsim.Study("in", ms_dirs=tmp_path, methods="vote", controls="sham")
    assert (chosen.ms_dirs, chosen.methods, chosen.controls) == ((tmp_path,), ("vote",), ("sham",))
    assert bids_lesionsim.Selection(participants="12").participants == ("12",)
    with pytest.raises(bids_lesionsim.LesionSimError, match="no stage"):
        bids_lesionsim.run_participant(chosen, tmp_path, stage="graft")


def test_with_no_home_no_cache_goes_into_an_input(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    assert app.main([str(tmp_path), str(tmp_path), "participant"]) == 64
    assert tools.main(["segment", str(tmp_path), "-o", str(tmp_path)]) == 64
    assert list(tmp_path.iterdir()) == []


def test_with_no_home_the_caches_go_to_the_work_folder(tmp_path, monkeypatch):
    variables = {"HOME": str(tmp_path / "absent")}
    monkeypatch.setattr("os.environ", variables)
    environment.prepare(tmp_path)
    places = [Path(variables[name]) for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "TMPDIR")]
    assert {place.parent for place in places} == {tmp_path}
