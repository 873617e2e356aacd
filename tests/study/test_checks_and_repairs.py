"""A study refuses what it cannot measure, tells its doubts, and survives damaged files."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest

from bids_lesionsim.imaging.io import read_image, write_volume
from tests.studies import contents, copy_of, group, participant, table, write_times

ONE_CASE = ("--participant-label", "h1", "--donor-label", "p2", "--controls", "none")
PLAIN = (*ONE_CASE, "--methods", "fusion")


@pytest.fixture(scope="module")
def finished(small_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("repairs") / "out"
    assert participant(small_data, out, *PLAIN) == 0
    return out


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def move(path, matrix, to=None):
    image = nib.load(path)
    nib.save(nib.Nifti1Image(np.asarray(image.dataobj), matrix @ image.affine), to or path)


def test_a_host_donor_and_atlas_that_are_upside_down_are_each_named(small_data, tmp_path, capsys):
    data = copy_of(small_data, tmp_path)
    subjects = ((data.healthy, "h1"), (data.ms, "p2"), (data.atlases, "a1"))
    for root, subject in subjects:
        for path in root.rglob(f"sub-{subject}_*.nii.gz"):
            move(path, np.diag([1, 1, -1, 1]))
    assert participant(data, tmp_path / "out", *PLAIN) == 65
    errors = capsys.readouterr().err
    for _, subject in subjects:
        assert f"sub-{subject}_T1w.nii.gz: The scan's header has the brain upside down" in errors
    assert not (tmp_path / "out" / "records").exists()


def test_manual_labels_that_miss_their_structures_are_refused(small_data, tmp_path, capsys):
    data = copy_of(small_data, tmp_path)
    move(
        next(data.healthy.rglob("sub-h1*_dseg.nii.gz")),
        nib.affines.from_matvec(np.eye(3), [4, 0, 0]),
    )
    assert participant(data, tmp_path / "out", *PLAIN, "--dry-run") == 65
    assert "_dseg.nii.gz: The labels do not follow the structures" in capsys.readouterr().err


def test_a_signed_host_gets_its_graft_on_its_own_scale(small_data, finished, tmp_path):
    data, out = copy_of(small_data, tmp_path), tmp_path / "out"
    path = data.healthy / "sub-h1/anat/sub-h1_T1w.nii.gz"
    t1w = read_image(path)
    write_volume(path, t1w.with_data(t1w.data / 1000 - 0.5))
    assert participant(data, out, *ONE_CASE, "--methods", "none") == 0
    signed, clean = (
        read_image(o / "sub-h1/anat/sub-h1_desc-msp2_T1w.nii.gz") for o in (out, finished)
    )
    changed = clean.data != t1w.data
    assert np.median(np.abs(1000 * (signed.data + 0.5) - clean.data)[changed]) < 2


def test_a_long_echo_time_gives_away_a_flair(small_data, tmp_path, capsys):
    data = copy_of(small_data, tmp_path)
    (data.healthy / "sub-h1/anat/sub-h1_T1w.json").write_text('{"EchoTime": 0.12}')
    assert participant(data, tmp_path / "out", *PLAIN, "--dry-run") == 65
    assert "EchoTime of 120 ms" in capsys.readouterr().err


def test_doubts_and_cuts_reach_the_terminal_the_tables_and_the_report(small_data, tmp_path, caplog):
    data, out = copy_of(small_data, tmp_path), tmp_path / "out"
    shutil.rmtree(data.healthy / "derivatives")
    path = data.healthy / "sub-h1/anat/sub-h1_T1w.nii.gz"
    t1w = read_image(path)
    bottom = t1w.grid.box_around(t1w.data > 0)[2].start
    write_volume(path, t1w.crop((slice(None), slice(None), slice(bottom + 12, None))))
    move(path, np.diag([1, 1.5, 1, 1]))
    assert participant(data, out, *PLAIN) == 0
    assert group(data, out) == 0
    told = caplog.text, " ".join(table(out, "tables/findings").message)
    for text in (*told, (out / "group/report.html").read_text()):
        assert "Check the voxel size" in text
        assert "not measured: Brain-Stem" in text
    metrics = table(out, "metrics")
    assert set(metrics.structure[metrics.volume_mm3.isna()]) == {"Brain-Stem"}


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [(None, "left on the right"), (nib.affines.from_matvec(np.eye(3), [500, 0, 0]), "none of")],
)
def test_imported_labels_are_checked_as_any_others(small_data, out, tmp_path, matrix, cause):
    anat = tmp_path / "theirs/sub-h1/anat"
    anat.mkdir(parents=True)
    for path in out.glob("sub-h1/anat/*seg-fusion*.nii.gz"):
        shutil.copy(path, anat)
    lesioned = next(anat.glob("*msp2*"))
    if matrix is None:
        labels = read_image(lesioned)
        write_volume(lesioned, labels.with_data(labels.data[::-1]))
    else:
        move(lesioned, matrix)
    assert participant(small_data, out, *PLAIN, "--import", f"theirs={tmp_path}/theirs") == 0
    assert group(small_data, out) == 0
    (failure,) = table(out, "tables/failures").itertuples()
    assert (failure.case, failure.status) == ("msp2", "failed")
    assert cause in failure.message


@pytest.mark.parametrize("damage", [b"", b'{"FormatVers', b"[]", None])
def test_damaged_provenance_is_written_anew_and_still_guards(small_data, out, capsys, damage):
    path, before = out / "records/terms.json", write_times(out)
    path.unlink() if damage is None else path.write_bytes(damage)
    assert group(small_data, out) == 65
    assert "Run the participant level again" in capsys.readouterr().err
    assert participant(small_data, out, *PLAIN, "--blur-sigma-mm", "1") == 64
    assert participant(small_data, out, *PLAIN) == 0
    assert write_times(out) == before


def test_a_damaged_record_and_a_damaged_cache_heal(small_data, out, tmp_path, monkeypatch):
    monkeypatch.setenv("LESIONSIM_CACHE_DIR", str(tmp_path / "cache"))
    before, record = contents(out), out / "records/tasks/seg-fusion/sub-h1/msp2.json"
    record.write_text("{")
    assert participant(small_data, out, *PLAIN) == 0
    truncated, zeroed, missing = sorted((tmp_path / "cache").rglob("displacements.npy"))
    truncated.write_bytes(truncated.read_bytes()[:500])
    zeroed.write_bytes(zeroed.read_bytes()[:500].ljust(zeroed.stat().st_size, b"\0"))
    missing.unlink()
    record.write_text("{")
    assert participant(small_data, out, *PLAIN) == 0
    assert contents(out) == before


def test_the_report_names_the_release_that_ran_and_keeps_edited_tables(small_data, out):
    path = out / "dataset_description.json"
    description = json.loads(path.read_text())
    description["GeneratedBy"][0]["Version"] = "0.0.7"
    path.write_text(json.dumps(description))
    assert participant(small_data, out, *PLAIN) == 0
    assert group(small_data, out) == 0
    assert "bids_lesionsim 0.0.7" in " ".join((out / "group/report.html").read_text().split())
    with (out / "group/cases.tsv").open("a") as file:
        file.write("my note")
    assert group(small_data, out) == 0
    assert (out / "group/cases_edited-1.tsv").read_text().endswith("my note")
