"""Ordinary situations in which a volume must be right, or n/a with its reason."""

import json
import shutil

import numpy as np
import pytest

import bids_lesionsim
from bids_lesionsim.cli import tools
from bids_lesionsim.imaging.io import read_image, read_mask, write_volume
from bids_lesionsim.tsv import read_table
from tests.support import SHARED, needs_real_scans


@pytest.fixture
def ms(small_data, tmp_path):
    return shutil.copytree(small_data.ms, tmp_path / "ms")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def segment(small_data, ms, out):
    words = ("segment", ms, "-o", out, "--atlas-dir", small_data.atlases)
    return lambda *more: tools.main([str(word) for word in (*words, *more)])


def t1w_of(ms, subject):
    return ms / f"sub-{subject}/anat/sub-{subject}_T1w.nii.gz"


def mask_of(ms, subject):
    return next(ms.glob(f"derivatives/*/sub-{subject}/anat/*_mask.nii.gz"))


def change(path, how):
    image = read_image(path)
    write_volume(path, image.with_data(how(image.data)))


def volumes(out):
    return read_table(out / "volumes.tsv").set_index("scan")


def test_a_bad_scan_is_a_row_with_its_reason_and_the_rest_stand(segment, ms, out):
    mask_of(ms, "p1").unlink()
    change(t1w_of(ms, "p1"), lambda data: data[:, :, ::-1])
    assert segment("--participant-label", "p1") == 65
    assert segment() == 0
    table = volumes(out)
    assert "upside down" in table.warnings["sub-p1"]
    assert table.Thalamus.isna().tolist() == [True, False]
    assert (
        table.Thalamus["sub-p2"] == table.loc["sub-p2", ["Left-Thalamus", "Right-Thalamus"]].sum()
    )
    assert table.lesion_mask["sub-p2"] == str(mask_of(ms, "p2").relative_to(ms))
    assert table.lesions_ml["sub-p2"] == read_mask(mask_of(ms, "p2")).volume_mm3 / 1000
    assert [path.suffix for path in sorted(out.glob("sub-p1/anat/*"))] == [".json", ".png", ".tsv"]
    page = (out / "scans.html").read_text()
    assert page.index("sub-p1, fusion: failed") < page.index("sub-p2, fusion+fill")


def test_a_segmenters_own_error_is_a_failed_row_and_can_be_retried(segment, out, tmp_path):
    calls = tmp_path / "calls"
    command = json.dumps(["sh", "-c", f"echo >> {calls}; false", "{input}"])
    (tmp_path / "x.toml").write_text(
        f'name = "x"\ncommand = {command}\noutput = "s.nii"\nlabels = "freesurfer"\n'
    )
    own = ("--segmenter", tmp_path / "x.toml", "--method", "x", "--participant-label", "p1")
    for more, n_calls in (((), 1), ((), 1), (("--retry-failed",), 2)):
        assert segment(*own, *more) == 65
        assert len(calls.read_text()) == n_calls
    assert "exited with code 1" in volumes(out).warnings["sub-p1"]


def test_a_scan_keeps_one_current_row_as_its_files_change(segment, ms, out, tmp_path, caplog):
    mask = mask_of(ms, "p1")
    away = mask.rename(tmp_path / mask.name)
    assert segment() == 0
    away.rename(mask)
    assert segment() == 0
    assert list(volumes(out).method) == ["fusion+fill"] * 2
    assert not list(out.glob("sub-p1/anat/*seg-fusion_*"))

    assert segment("--method", "fusion", "--participant-label", "p1") == 0
    change(t1w_of(ms, "p1"), lambda data: 2 * data)
    assert segment() == 64
    assert segment("--overwrite") == 0
    rows = volumes(out).loc["sub-p1"].set_index("method")
    assert rows.Thalamus.isna().to_dict() == {"fusion": True, "fusion+fill": False}
    assert "outdated results: seg-fusion_dseg/sub-p1" in caplog.text


def test_a_table_that_a_user_has_edited_is_kept(segment, out, caplog):
    assert segment("--participant-label", "p1") == 0
    edited = (out / "volumes.tsv").read_text().replace("\n", "\tage\n")
    (out / "volumes.tsv").write_text(edited)
    for _ in range(2):
        assert segment("--participant-label", "p1") == 0
    assert [path.read_text() for path in out.glob("volumes_*")] == [edited]
    assert "volumes_edited-1.tsv" in caplog.text


def test_signed_intensities_segment_and_fill_as_the_clean_scan_does(small_data, ms, tmp_path):
    t1w, mask = t1w_of(ms, "p2"), mask_of(ms, "p2")
    options = {"atlas_dir": small_data.atlases, "work_dir": tmp_path, "overwrite": True}
    data = read_image(t1w).data
    mean, spread = data[data > 0].mean(), data[data > 0].std()

    def run():
        (result,) = bids_lesionsim.segment(t1w, tmp_path / "labels.nii", **options)
        bids_lesionsim.fill(t1w, mask, tmp_path / "filled.nii", **options)
        return result.volumes_mm3, read_image(tmp_path / "filled.nii").data

    clean_mm3, clean_fill = run()
    change(t1w, lambda data: (data > 0) * (data - mean) / spread)
    signed_mm3, signed_fill = run()
    for name in ("Thalamus", "Putamen", "Deep-Grey"):
        assert signed_mm3[name] == pytest.approx(clean_mm3[name], rel=0.02)
    lesions = read_mask(mask).data
    assert np.array_equal(signed_fill[~lesions], read_image(t1w).data[~lesions])
    assert (
        np.median(np.abs((signed_fill * spread + mean) / (clean_fill + 1e-9) - 1)[lesions]) < 0.02
    )


def test_a_fill_records_what_it_depends_on_and_no_more(ms, tmp_path):
    filled = tmp_path / "filled.nii"
    bids_lesionsim.fill(
        t1w_of(ms, "p2"), mask_of(ms, "p2"), filled, remedy="wmfill", work_dir=tmp_path
    )
    sidecar = json.loads(filled.with_suffix(".json").read_text())
    assert "wmfill: tissue" in sidecar["Versions"]
    assert "fusion" not in str(sidecar["Versions"])
    assert sidecar["LesionMask"]["Lesions"] > 0


@needs_real_scans("visits")
def test_the_real_visit_that_cuts_the_medulla_has_no_brainstem_volume(small_data, tmp_path):
    t1w = SHARED / "visits/sub-01/ses-1/anat/sub-01_ses-1_T1w.nii.gz"
    (result,) = bids_lesionsim.segment(
        t1w, tmp_path / "labels.nii.gz", atlas_dir=small_data.atlases, work_dir=tmp_path
    )
    assert result.volumes_mm3["Brain-Stem"] is None
    assert result.volumes_mm3["Deep-Grey"] > 30_000
    assert "Cut by the field of view" in result.warnings[0]
    assert result.volumes_mm3["Brain"] is None
    assert "cuts off the brain's base" in result.warnings[-1]
    assert result.volumes_mm3["eTIV"] == pytest.approx(1.4e6, rel=0.02)
