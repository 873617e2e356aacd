"""The benchmark through its command, on the real scans."""

import shutil

import pytest

from bids_lesionsim.analysis.ranking import BLIND
from bids_lesionsim.benchmark import fixed_study, sourcedata
from bids_lesionsim.cli import tools
from bids_lesionsim.tsv import read_table
from tests.support import SHARED, needs_real_scans

HOST = "healthy/sub-1116/ses-1/anat/sub-1116_ses-1_T1w.nii.gz"


def benchmark(data, out, *more):
    return tools.main([*map(str, ("benchmark", data, out, "-w", out.with_name("work"), *more))])


@pytest.fixture
def data(tmp_path):
    """Links to the benchmark's files, and nothing else."""
    for collection in sourcedata.collections():
        for file in collection.downloads:
            link = tmp_path / "data" / collection.folder / file.target
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(SHARED.resolve() / collection.folder / file.target)
    return tmp_path / "data"


def test_a_folder_that_was_not_fetched_is_told_how(tmp_path, capsys):
    assert benchmark(tmp_path / "data", tmp_path / "out") == 66
    assert f"lesionsim fetch {tmp_path / 'data'}" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@needs_real_scans
def test_another_scan_under_a_hosts_name_is_refused(data, tmp_path, capsys):
    (data / HOST).unlink()
    shutil.copy(data / HOST.replace("1116", "1125"), data / HOST)
    assert benchmark(data, tmp_path / "out") == 65
    assert f"{HOST} is not the published file" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@needs_real_scans
@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("records/benchmark.txt", "lesionsim-0", "holds the benchmark lesionsim-0"),
        ("records/terms.json", "{}", "holds other results"),
        ("score.tsv", "mine", "holds score.tsv"),
    ],
)
def test_a_folder_of_something_else_is_left_alone(data, tmp_path, capsys, file, text, cause):
    (path := tmp_path / "out" / file).parent.mkdir(parents=True)
    path.write_text(text)
    assert benchmark(data, tmp_path / "out") == 73
    assert cause in capsys.readouterr().err
    assert [found for found in (tmp_path / "out").rglob("*") if found.is_file()] == [path]


@needs_real_scans
def test_labels_that_ignore_the_image_get_a_score_and_no_rank(data, tmp_path):
    out, pasted = tmp_path / "out", tmp_path / "pasted"
    assert benchmark(data, out, "--methods", "none") == 0
    pasted.mkdir()
    for host, case in fixed_study.IMAGES:
        manual = next(out.glob(f"sub-*/*/anat/{host}_desc-manual_dseg.nii.gz"))
        (folder := pasted / host.split("_")[0]).mkdir(exist_ok=True)
        shutil.copy(manual, folder / f"{host}_desc-{case.label}_dseg.nii.gz")

    assert benchmark(data, out, "--import", f"pasted={pasted}") == 0
    (row,) = read_table(out / "score.tsv").fillna("n/a").to_dict("records")
    assert (row["method"], row["dice"], row["lesion_error_pct"]) == ("pasted", 100, 0)
    assert (row["rank"], row["note"], row["cpu_s"]) == ("n/a", BLIND, "n/a")
    assert len(read_table(out / "group/cases.tsv")) == len(fixed_study.IMAGES) == 24
    assert f"is {BLIND}" in (out / "score.html").read_text()
