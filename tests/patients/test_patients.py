import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import bids_lesionsim
from bids_lesionsim.cli import tools
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask
from bids_lesionsim.tsv import read_table
from bids_lesionsim.workflow.runner import Runner
from tests.validator import validation_errors


@pytest.fixture
def patient(small_data):
    mask = next(small_data.ms.glob("derivatives/*/sub-p2/anat/*_mask.nii.gz"))
    return small_data.ms / "sub-p2/anat/sub-p2_T1w.nii.gz", mask


@pytest.fixture
def lesionsim(small_data, tmp_path):
    common = ("--atlas-dir", small_data.atlases, "--work-dir", tmp_path / "work")
    return lambda *words: tools.main([str(word) for word in (*words, *common)])


def test_one_scan_gives_labels_volumes_and_a_picture(lesionsim, patient, tmp_path):
    t1w, mask = patient
    assert lesionsim("segment", t1w, "--lesion-mask", mask, "-o", tmp_path / "p.v2.nii.gz") == 0
    labels = read_labels(tmp_path / "p.v2.nii.gz")
    assert labels.grid.matches(read_image(t1w).grid)
    (row,) = read_table(tmp_path / "p.v2_volumes.tsv").to_dict("records")
    assert row["method"] == "fusion+fill"
    assert row["Left-Thalamus"] == 8 * np.count_nonzero(labels.data == 10) > 4000
    assert json.loads((tmp_path / "p.v2.json").read_text())["Acquisition"]["Enhanced"] is False
    assert (tmp_path / "p.v2.png").read_bytes().startswith(b"\x89PNG")


def test_a_fill_brightens_the_lesions_and_leaves_the_rest(lesionsim, patient, tmp_path):
    t1w, mask = patient
    assert lesionsim("fill", t1w, mask, "-o", tmp_path / "filled.nii") == 0
    before, after = read_image(t1w).data, read_image(tmp_path / "filled.nii").data
    lesions = read_mask(mask).data
    assert after[lesions].mean() > 1.1 * before[lesions].mean()
    assert np.count_nonzero(after != before) < 4 * np.count_nonzero(lesions)


def test_a_dataset_gives_one_table_however_it_is_run(lesionsim, small_data, tmp_path, monkeypatch):
    out = tmp_path / "out"
    job = ("segment", small_data.ms, "-o", out, "--participant-label")

    def overtaken(*arguments):
        monkeypatch.undo()
        assert lesionsim(*job, "p1") == 0
        return Runner.run(*arguments)

    monkeypatch.setattr(Runner, "run", overtaken)
    assert lesionsim(*job, "p2") == 0
    assert list(read_table(out / "volumes.tsv").scan) == ["sub-p1", "sub-p2"]
    assert lesionsim("fill", small_data.ms, "-o", out, "--remedy", "wmfill") == 0
    assert (out / "sub-p1/anat/sub-p1_desc-wmfill_T1w.nii.gz").is_file()
    assert validation_errors(out) == []


def test_only_our_own_results_are_overwritten(lesionsim, patient, tmp_path, capsys):
    t1w, mask = patient
    ours, theirs = tmp_path / "ours.nii.gz", tmp_path / "theirs.nii.gz"
    theirs.write_bytes(b"precious")
    wmfill = ("fill", t1w, mask, "--remedy", "wmfill", "-o")
    assert lesionsim(*wmfill, ours) == 0
    assert lesionsim(*wmfill, ours) == 73
    assert lesionsim(*wmfill, ours, "--overwrite") == 0
    assert lesionsim(*wmfill, theirs, "--overwrite") == 73
    assert lesionsim(*wmfill, t1w, "--overwrite") == 64
    assert lesionsim(*wmfill, tmp_path / "ours.nii", "--overwrite") == 73
    (tmp_path / "list.json").write_text("[]")
    assert lesionsim(*wmfill, tmp_path / "list.nii", "--overwrite") == 73
    assert theirs.read_bytes() == b"precious"
    assert "has the name of an input" in capsys.readouterr().err


def test_an_unwritable_folder_is_refused_before_the_work(lesionsim, patient, tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, _: path != tmp_path)
    assert lesionsim("segment", patient[0], "-o", tmp_path / "x.nii") == 73
    assert not (tmp_path / "x.json").exists()


def test_atlases_whose_left_is_on_the_right_are_refused(small_data, patient, tmp_path):
    atlases = shutil.copytree(small_data.atlases, tmp_path / "atlases")
    table = next(atlases.glob("derivatives/*/dseg.tsv"))
    text = table.read_text().replace("Left", "?").replace("Right", "Left").replace("?", "Right")
    table.write_text(text)
    for source in (patient[0], small_data.ms):
        with pytest.raises(bids_lesionsim.LesionSimError, match="left on the right"):
            bids_lesionsim.segment(source, tmp_path / "x.nii", atlas_dir=atlases)


def test_fusion_never_stands_in_for_a_users_segmenter(lesionsim, patient, tmp_path, capsys):
    own = ("--segmenter", Path(__file__).parents[2] / "examples" / "samseg.toml")
    assert lesionsim("segment", patient[0], "-o", tmp_path / "x.nii", *own) == 64
    assert "with --method" in capsys.readouterr().err


def test_a_remedy_without_a_mask_is_refused(small_data, patient, tmp_path):
    with pytest.raises(bids_lesionsim.LesionSimError, match="needs a lesion mask"):
        bids_lesionsim.segment(
            patient[0], tmp_path / "x.nii", method="fusion+mask", atlas_dir=small_data.atlases
        )


def test_a_good_fit_is_not_flagged(small_data, tmp_path):
    (result,) = bids_lesionsim.segment(
        small_data.healthy / "sub-h1/anat/sub-h1_T1w.nii.gz",
        tmp_path / "x.nii.gz",
        atlas_dir=small_data.atlases,
        work_dir=tmp_path,
    )
    assert result.warnings == json.loads((tmp_path / "x.json").read_text())["Warnings"] == []
    assert result.volumes_mm3["Brain"] > 10 * result.volumes_mm3["Deep-Grey"]
    assert result.volumes_mm3["eTIV"] is None
