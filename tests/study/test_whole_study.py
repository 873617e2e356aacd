"""Both levels, through the command line, on small synthetic scans."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest

import bids_lesionsim
from bids_lesionsim.anatomy.structures import volumes_mm3
from bids_lesionsim.cli import tools
from bids_lesionsim.derivatives.imported import exported_label
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask
from bids_lesionsim.open_data.demo_datasets import make_demo_datasets
from bids_lesionsim.registration import elastix
from tests.standins.install import install_standins
from tests.studies import contents, copy_of, group, participant, table, write_times
from tests.support import SHARED, needs_program, needs_real_scans
from tests.validator import validation_errors

METHODS = ("fusion", "fusion+mask", "fusion+fill")
DESIGN = ("--donor-label", "p2", "--loads", "5", "500", "--methods", *METHODS)
ONE_CASE = ("--participant-label", "h1", "--donor-label", "p2", "--controls", "none")


@pytest.fixture(scope="module")
def finished(small_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("a study") / "out"
    assert participant(small_data, out, *DESIGN, "--nprocs", "2") == 0
    assert group(small_data, out) == 0
    return out


@pytest.fixture
def out(finished, tmp_path):
    """A copy of the finished study, which also shows that a folder can be moved."""
    return shutil.copytree(finished, tmp_path / "out")


def test_the_cases_are_those_of_the_design(finished):
    cases = table(finished, "cases").set_index(["host", "case"])
    assert list(cases.loc["sub-h1"].kind.items()) == [
        ("atrophy", "atrophy"),
        ("healthy", "healthy"),
        ("msp2", "lesion"),
        ("msp2x5ml", "lesion"),
        ("noise1", "noise"),
        ("resampled", "resampled"),
        ("shamp2", "sham"),
    ]
    assert cases.load_ml["sub-h2", "msp2x5ml"] == pytest.approx(5, rel=0.1)
    assert cases.drawn_ml["sub-h2", "msp2"] > cases.load_ml["sub-h2", "msp2"]
    assert cases.drawn_ml["sub-h2", "shamp2"] == cases.drawn_ml["sub-h2", "msp2"]
    assert all((finished / path).is_file() for path in [*cases.t1w, *cases["mask"].dropna()])
    assert list(table(finished, "tables/skipped").case) == ["msp2x500ml"] * 2


def test_every_method_is_measured_against_the_plain_healthy_case(finished):
    metrics = table(finished, "metrics")
    assert len(metrics) == 2 * 7 * len(METHODS) * 15
    assert set(metrics.status) == {"ok"}
    healthy = metrics[metrics.case == "healthy"]
    assert healthy.dice.mean() > 75
    assert (healthy.delta_volume_pct == 0).all()
    volumes = metrics.pivot(index=["host", "structure"], columns=["method", "case"])
    change = volumes.volume_mm3["fusion+mask", "msp2"] / volumes.volume_mm3["fusion", "healthy"] - 1
    assert np.allclose(100 * change, volumes.delta_volume_pct["fusion+mask", "msp2"], atol=1e-3)
    assert change.abs().max() > 0


def test_the_atrophy_control_makes_the_change_that_it_states(finished):
    metrics = table(finished, "metrics").query("host == 'sub-h1'")
    assert (metrics.query("case != 'atrophy'").true_delta_volume_pct == 0).all()
    rows = metrics.query("case == 'atrophy' and method == 'fusion'").set_index("structure")
    assert rows.true_delta_volume_pct.between(-5.2, -3).all()
    before, after = (
        volumes_mm3(read_labels(finished / f"sub-h1/anat/sub-h1_desc-{case}+manual_dseg.nii.gz"))
        for case in ("resampled", "atrophy")
    )
    large = before > 3000
    assert np.allclose(
        100 * (after / before - 1)[large], rows.true_delta_volume_pct[large], atol=0.6
    )
    assert -6 < rows.delta_volume_pct[large].mean() < -2


def test_the_folder_is_valid_bids(finished):
    assert validation_errors(finished) == []


def test_the_report_says_that_the_people_are_synthetic(finished):
    assert "synthetic" in (finished / "group" / "report.html").read_text()
    assert (finished / "sub-h1.html").is_file()


def test_a_rerun_writes_no_image(small_data, out):
    before = write_times(out)
    assert participant(small_data, out, *DESIGN) == 0
    assert write_times(out) == before


def test_results_depend_on_neither_cores_nor_company_nor_shards(small_data, finished, tmp_path):
    alone = (*DESIGN, "--participant_label", "sub-h2", "--nprocs", "1")
    for shard in ("2/2", "1/2"):
        assert participant(small_data, tmp_path, *alone, "--shard", shard) == 0
    expected = {name: digest for name, digest in contents(finished).items() if "sub-h2" in name}
    assert contents(tmp_path) == expected


def test_new_settings_are_refused_and_then_keep_the_healthy_work(small_data, out, capsys):
    changed = (*ONE_CASE, "--methods", "fusion", "--blur-sigma-mm", "1")
    before = write_times(out)
    assert participant(small_data, out, *changed) == 64
    assert "blur_sigma_mm was 0.5, and is now 1.0" in capsys.readouterr().err
    assert write_times(out) == before

    assert participant(small_data, out, *changed, "--overwrite") == 0
    redone = {path.name for path, time in write_times(out).items() if time != before[path]}
    assert "sub-h1_seg-fusion_desc-msp2_dseg.nii.gz" in redone
    assert "sub-h1_seg-fusion_desc-healthy_dseg.nii.gz" not in redone

    assert group(small_data, out) == 1
    assert "case/sub-h1/noise1: its files are gone, or its settings" in capsys.readouterr().err
    assert group(small_data, out, "--allow-incomplete") == 0
    metrics = table(out, "metrics").query("status == 'ok' and case != 'healthy'")
    assert set(zip(metrics.host, metrics.case, metrics.method, strict=True)) == {
        ("sub-h1", "msp2", "fusion")
    }


def test_a_remedy_gets_the_users_mask_unless_it_asks_for_the_exact_one(small_data, out):
    methods = ("--methods", "fusion+wmfill", "fusion+wmfill+exact")
    assert participant(small_data, out, *ONE_CASE, *methods) == 0
    folder, case = OutputFolder(out), ("sub-h1", "msp2")
    lesioned = read_image(folder.image(*case)).data
    for variant, mask in ("wmfill", folder.drawn_mask), ("wmfill+exact", folder.lesion_mask):
        filled = read_image(folder.filled_image(*case, variant)).data
        assert np.array_equal(filled != lesioned, read_mask(mask(*case)).data)


def test_a_changed_input_is_named(small_data, out, tmp_path, capsys):
    data = copy_of(small_data, tmp_path)
    masks = sorted(data.ms.glob("**/*_mask.nii.gz"))
    shutil.copy(masks[0], masks[1])
    assert participant(data, out, *DESIGN) == 64
    assert "donor p2: lesion mask was" in capsys.readouterr().err


def test_labels_that_are_withdrawn_are_no_longer_the_truth(small_data, out):
    assert participant(small_data, out, *ONE_CASE, "--label-scheme", "none") == 0
    metrics = bids_lesionsim.read_results(out).metrics
    assert set(metrics.dropna(subset="dice").host) == {"sub-h2"}
    assert not list(out.glob("sub-h1/anat/*manual*"))


def test_a_case_may_not_take_the_name_of_an_earlier_runs(small_data, out, capsys):
    assert participant(small_data, out, *ONE_CASE, "--loads", "5.0000001") == 64
    assert "would be named msp2x5ml" in capsys.readouterr().err


def test_a_dry_run_lists_the_tasks_and_writes_nothing(small_data, tmp_path, capsys):
    assert participant(small_data, tmp_path / "out", *ONE_CASE, "--dry-run") == 0
    assert "seg-fusion+mask/sub-h1/msp2\tto do" in capsys.readouterr().out.splitlines()
    assert not (tmp_path / "out").exists()


def test_two_runs_of_one_host_stay_apart(small_data, tmp_path):
    data = copy_of(small_data, tmp_path)
    anat = data.healthy / "sub-h1" / "anat"
    (anat / "sub-h1_T1w.nii.gz").rename(anat / "sub-h1_run-1_T1w.nii.gz")
    shutil.copy(data.healthy / "sub-h2/anat/sub-h2_T1w.nii.gz", anat / "sub-h1_run-2_T1w.nii.gz")
    shutil.rmtree(data.healthy / "derivatives")
    out = tmp_path / "out"
    assert participant(data, out, *ONE_CASE, "--methods", "fusion") == 0
    assert group(data, out) == 0
    cases, metrics = table(out, "cases"), table(out, "metrics")
    assert set(cases.host) == {"sub-h1_run-1", "sub-h1_run-2"}
    assert set(cases.person) == {"h1"}
    assert cases.t1w.nunique() == 4
    assert cases["mask"].nunique() == 2
    assert metrics.dice.isna().all()
    assert metrics.agreement_dice.notna().all()


def test_a_donor_with_nothing_to_place_is_never_scored(small_data, tmp_path):
    floor = ("--min-lesion-mm3", "100000", "--methods", "fusion", "--controls", "sham")
    assert participant(small_data, tmp_path, *ONE_CASE[:4], *floor) == 0
    assert group(small_data, tmp_path) == 0
    assert set(table(tmp_path, "metrics").case) == {"healthy"}
    assert set(table(tmp_path, "tables/skipped").case) == {"msp2", "shamp2"}


def test_no_atlas_is_the_hosts_own_person(small_data, tmp_path):
    data = copy_of(small_data, tmp_path)
    (data.healthy / "participants.tsv").write_text("participant_id\tperson\nsub-h1\ta2\n")
    study = bids_lesionsim.Study(
        data.healthy,
        atlas_dir=data.atlases,
        selection=bids_lesionsim.Selection(participants=("h1",)),
    )
    bids_lesionsim.run_participant(study, tmp_path / "out")
    (sidecar,) = (tmp_path / "out").glob("sub-h1/anat/*_seg-*.json")
    assert json.loads(sidecar.read_text())["Atlases"] == ["sub-a1", "sub-a3"]


def test_a_failing_segmenter_is_a_counted_result(small_data, out, tmp_path, capsys):
    definition = tmp_path / "broken.toml"
    definition.write_text(
        'name = "broken"\ncommand = ["false", "{input}"]\noutput = "seg.nii.gz"\n'
        'version = "1"\nlabels = "freesurfer"\n'
    )
    assert participant(small_data, out, *ONE_CASE, "--methods", "none", "--segmenter", definition)
    assert "broken failed on every case" in capsys.readouterr().err
    out = out.rename(tmp_path / "moved")
    assert group(small_data, out) == 0
    assert set(table(out, "metrics").query("method == 'broken'").status) == {"failed"}
    assert all("See logs/" in message for message in table(out, "tables/failures").message)


def test_exported_cases_come_back_with_the_same_metrics(small_data, out, tmp_path):
    assert tools.main(["export", str(out), str(tmp_path / "raw")]) == 0
    assert validation_errors(tmp_path / "raw") == []
    for case in table(out, "cases").itertuples():
        subject = f"sub-{exported_label(out / case.t1w)}"
        assert (tmp_path / "raw" / subject).is_dir()
        anat = tmp_path / "elsewhere" / subject / "anat"
        anat.mkdir(parents=True)
        ours = f"{case.host}/anat/{case.host}_seg-fusion_desc-{case.case}_dseg.nii.gz"
        shutil.copy(out / ours, anat / f"{subject}_dseg.nii.gz")
    assert participant(small_data, out, *DESIGN, "--import", f"again={tmp_path}/elsewhere") == 0
    assert group(small_data, out) == 0
    by_method = table(out, "metrics").set_index(["method", "host", "case", "structure"])
    assert by_method.loc["again"].equals(by_method.loc["fusion"])


def test_folders_are_pooled_only_if_made_alike(small_data, tmp_path, capsys):
    for host, noise in (("h1", "0.5"), ("h2", "0.5"), ("h2", "2")):
        only = ("--participant-label", host, "--noise-pct", noise, "--methods", "none")
        assert participant(small_data, tmp_path / f"{host}-{noise}", *only, *ONE_CASE[2:]) == 0
    first = tmp_path / "h1-0.5"
    assert group(small_data, first, "--also", tmp_path / "h2-2") == 64
    assert "noise_pct was 0.5, and is now 2.0" in capsys.readouterr().err
    assert group(small_data, first, "--also", tmp_path / "h2-0.5") == 0
    cases = table(first, "cases")
    assert set(cases.host) == {"sub-h1", "sub-h2"}
    assert all((first / path).is_file() for path in cases.t1w)


@pytest.mark.parametrize(("column", "people"), [("age", 2), ("person", 1)])
def test_namesakes_in_two_datasets_are_one_person_only_by_the_column(
    small_data, tmp_path, column, people
):
    for name in ("A", "B"):
        data = copy_of(small_data, tmp_path / name)
        (data.healthy / "participants.tsv").write_text(f"participant_id\t{column}\nsub-h1\t31\n")
        (data.healthy / "dataset_description.json").write_text(
            json.dumps({"Name": name, "BIDSVersion": "1.10.0"})
        )
        selection = bids_lesionsim.Selection(participants=("h1",))
        study = bids_lesionsim.Study(data.healthy, methods=(), selection=selection)
        bids_lesionsim.run_participant(study, tmp_path / name / "out")
    cases = bids_lesionsim.read_results(tmp_path / "A/out", also=[tmp_path / "B/out"]).cases
    assert list(cases.host) == ["A/sub-h1", "B/sub-h1"]
    assert cases.person.nunique() == people


@needs_program("reg_f3d")
@needs_program("elastix")
def test_the_papers_preset_runs_to_the_end(tmp_path, monkeypatch):
    data = make_demo_datasets(tmp_path / "data", n_hosts=1, n_atlases=1, n_donors=1, spacing_mm=3)
    install_standins(tmp_path / "tools", monkeypatch)
    out = tmp_path / "out"
    # Par0009's samples take as long on a small scan as on a real one.
    brief = {"NumberOfSpatialSamples": 3000, "MaximumNumberOfIterations": 15}
    monkeypatch.setattr(elastix, "PAR0009", [{**stage, **brief} for stage in elastix.PAR0009])
    assert participant(data, out, "--controls", "none", "--preset", "paper") == 0
    assert group(data, out) == 0
    metrics = table(out, "metrics")
    assert set(metrics.method) == {"freesurfer", "first", "vote"}
    assert set(metrics.status) == {"ok"}
    assert metrics.query("method == 'vote'").dice.mean() > 70
    settings = json.loads((out / "sub-h1/anat/sub-h1_desc-msp1_T1w.json").read_text())["Settings"]
    assert (settings["registration"], settings["matching"]) == ("niftyreg", "histogram")
    sidecar = out / "sub-h1/anat/sub-h1_seg-vote_desc-msp1_dseg.json"
    assert json.loads(sidecar.read_text())["ElastixParameters"] == "par0009"
    assert "Wolfe" in (out / "logs/seg-vote/sub-h1/msp1.log").read_text()
    assert "with the parameters Par0009" in (out / "group/report.html").read_text()


@needs_real_scans
def test_a_study_of_real_scans(small_data, tmp_path):
    data = type(small_data)(SHARED / "healthy", SHARED / "ms", SHARED / "atlases")
    # Too few atlases for a corrector, whose training would take minutes.
    few = tmp_path / "few.json"
    few.write_text(
        json.dumps({"atlases": {"t1w": {"subject": ["1000", "1001", "1002", "1006", "1007"]}}})
    )
    one = (
        "--bids-filter-file",
        few,
        "--participant-label",
        "1004",
        "--session-label",
        "1",
        "--donor-label",
        "lj26",
    )
    assert participant(data, tmp_path, *one, "--methods", "fusion", "--controls", "none") == 0
    assert group(data, tmp_path) == 0
    assert table(tmp_path, "metrics").query("case == 'healthy'").dice.mean() > 86

    host = nib.load(data.healthy / "sub-1004/ses-1/anat/sub-1004_ses-1_T1w.nii.gz")
    stem = tmp_path / "sub-1004/ses-1/anat/sub-1004_ses-1"
    case = nib.load(f"{stem}_desc-mslj26_T1w.nii.gz")
    weights = nib.load(f"{stem}_label-L_desc-mslj26_probseg.nii.gz").get_fdata()
    assert np.allclose(case.affine, host.affine)
    before, after = host.get_fdata(), case.get_fdata()
    assert np.array_equal(after[weights == 0], before[weights == 0])
    placed = nib.load(f"{stem}_label-L_desc-mslj26_mask.nii.gz").get_fdata() > 0
    assert np.median(after[placed] / before[placed]) < 0.9
