import shutil

import numpy as np
import pytest

import bids_lesionsim
from bids_lesionsim.cli import tools
from bids_lesionsim.imaging.io import write_volume
from bids_lesionsim.open_data.demo_people import make_person
from bids_lesionsim.patients import change_dataset
from bids_lesionsim.tsv import read_table
from tests.longitudinal.rescans import rescan, stranger

HOSTILE = "=1+1 <script>alert(1)</script>"


def t1w(root, subject, session):
    return root / f"sub-{subject}/ses-{session}/anat/sub-{subject}_ses-{session}_T1w.nii.gz"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Subject 1 has three visits, of which the last cuts the brainstem. 2 is two people."""
    root = tmp_path_factory.mktemp("visits")
    person = make_person(np.random.default_rng(1), spacing_mm=3)
    for subject, session in (1, 2), (1, 10), (1, 11), (2, 1), (2, 2):
        visit = (stranger if (subject, session) == (2, 2) else rescan)(
            f"{subject}{session}", person
        )
        if session == 11:
            lowest = np.argwhere(visit.labels.data == 16)[:, 2].min()
            visit.t1w.data[:, :, : lowest + 5] = 0
        t1w(root, subject, session).parent.mkdir(parents=True)
        write_volume(t1w(root, subject, session), visit.t1w)
    (root / "dataset_description.json").write_text('{"Name": "visits", "BIDSVersion": "1.10.0"}')
    (root / "participants.tsv").write_text(f"participant_id\tarm\nsub-1\t{HOSTILE}\nsub-2\tb\n")
    days = "session_id\tdays\nses-2\t0\nses-10\t365\nses-11\t730\n"
    (root / "sub-1/sub-1_sessions.tsv").write_text(days)
    return root


@pytest.fixture
def change(small_data, tmp_path):
    common = ("-o", tmp_path / "out", "--atlas-dir", small_data.atlases, "-w", tmp_path / "work")
    return lambda *words: tools.main([str(word) for word in ("change", *words, *common)])


def test_a_dataset_adds_up_over_jobs_and_refuses_changes(change, cohort, tmp_path, monkeypatch):
    root, out = shutil.copytree(cohort, tmp_path / "data"), tmp_path / "out"
    assert change(root, "--participant-label", "1", "--session-label", "2", "10") == 0
    assert change(root, "--participant-label", "2") == 65
    assert change(root, "--participant-label", "1") == 0

    monkeypatch.setattr(change_dataset, "measure_person", None)
    assert change(root, "--group-by", "Arm") == 0
    table = read_table(out / "change.tsv")
    strangers, own = (table[table.person == person] for person in "21")
    assert strangers.change_pct.isna().all()
    assert strangers.warnings.str.contains("not scans of one brain").all()
    thalamus, brainstem = (own[own.structure == name] for name in ("Thalamus", "Brain-Stem"))
    assert list(thalamus.days) == [365, 730, 365]
    assert (thalamus.change_pct.abs() < 2 * thalamus.error_pct).all()
    assert list(thalamus.change_pct_per_year) == pytest.approx(
        list(thalamus.change_pct * 365.25 / thalamus.days), abs=0.002
    )
    assert list(brainstem.change_pct.isna()) == [False, True, True]

    means = read_table(out / "cohort.tsv").set_index(["structure", "group"])
    assert means.change_pct_per_year["Thalamus", HOSTILE] == thalamus.change_pct_per_year.iloc[1]
    assert means.n_left_out["Thalamus", "b"] == 1
    page = (out / "change.html").read_text()
    assert "<script>" not in page
    assert 'href="sub-1_change.html"' in page
    assert (out / "sub-1_change.html").read_text().count("data:image/jpeg") == 3 * 4

    assert change(root, "--group-by", "site") == 64
    assert change(root, "--session-label", "2", "10") == 64
    (root / "sub-1/sub-1_sessions.tsv").write_text("session_id\tdays\nses-2\t0\nses-10\t300\n")
    assert change(root) == 64
    assert read_table(out / "change.tsv").equals(table)


def test_two_files_of_one_name(change, cohort, small_data, tmp_path):
    for visit, session in (("before", 2), ("after", 10)):
        (tmp_path / visit).mkdir()
        shutil.copy(t1w(cohort, 1, session), tmp_path / visit / "T1.nii.gz")
    scans = [tmp_path / visit / "T1.nii.gz" for visit in ("before", "after")]
    rows = bids_lesionsim.change(
        scans, tmp_path / "out", atlas_dir=small_data.atlases, work_dir=tmp_path / "work"
    )
    assert (rows[0].baseline, rows[0].followup) == ("before/T1.nii.gz", "after/T1.nii.gz")
    table = read_table(tmp_path / "out/change.tsv")
    assert list(table.change_pct) == [row.change_pct for row in rows]
    assert len(table) == table.error_pct.count() == 27
    assert table.change_pct_per_year.isna().all()
    assert change(*scans) == 73


@pytest.mark.parametrize("words", [("A",), ("A", "B", "--days", "-5"), ("DATA", "--days", "5")])
def test_options_that_do_not_fit_are_refused(change, cohort, words):
    paths = {"A": t1w(cohort, 1, 2), "B": t1w(cohort, 1, 10), "DATA": cohort}
    assert change(*(paths.get(word, word) for word in words)) == 64


def test_another_programs_table_is_never_replaced(change, cohort, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/change.tsv").write_text("precious")
    assert change(t1w(cohort, 1, 2), t1w(cohort, 1, 10), "--overwrite") == 73
    assert change(cohort, "--overwrite") == 73
    assert (tmp_path / "out/change.tsv").read_text() == "precious"
