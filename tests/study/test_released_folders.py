"""A folder that a release really wrote opens whole. The release is taken from git's history."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from bids_lesionsim.cli import tools
from bids_lesionsim.open_data.demo_datasets import make_demo_datasets
from bids_lesionsim.tsv import read_table
from tests.studies import contents, group, participant, table

RELEASE_0_2_0 = "9c5cb73"
DESIGN = ("--donor-label", "p1", "--methods", "fusion", "fusion+mask", "--controls", "noise")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    return make_demo_datasets(folder, n_hosts=1, n_atlases=2, n_donors=1, spacing_mm=3)


@pytest.fixture(scope="module")
def written(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("0.2.0")
    git = ["git", "-C", Path(__file__).parents[2], "archive", "-o", folder / "source.tar"]
    if not shutil.which("git") or subprocess.run([*git, RELEASE_0_2_0]).returncode:
        pytest.skip("needs the history of a git clone")
    shutil.unpack_archive(folder / "source.tar", folder, filter="data")
    out = folder / "study"
    inputs = "--ms-dir", data.ms, "--atlas-dir", data.atlases
    for level in ("participant", *inputs, *DESIGN), ("group",):
        subprocess.run([sys.executable, folder / "run.py", data.healthy, out, *level], check=True)
    main = "import sys; from bids_lesionsim.cli.tools import main; sys.exit(main())"
    words = ["segment", data.ms, "-o", "patients", "--atlas-dir", data.atlases]
    subprocess.run([sys.executable, "-c", main, *words], cwd=folder, check=True)
    assert '"FormatVersion": 1' in (out / "records/terms.json").read_text()
    return out


@pytest.fixture
def out(written, tmp_path):
    return shutil.copytree(written, tmp_path / "out")


@pytest.mark.parametrize("is_scored", [True, False])
def test_the_group_level_gives_the_same_rows(data, written, out, is_scored):
    if not is_scored:
        shutil.rmtree(out / "records/tasks/score")
    assert group(data, out) == 0
    for name in ("cases", "metrics", "tables/skipped", "tables/failures"):
        before = table(written, name)
        pd.testing.assert_frame_equal(table(out, name)[before.columns], before, atol=1e-9)
    assert contents(out) == contents(written)
    assert not list(out.rglob("*_edited-*"))
    assert "bids_lesionsim 0.2.0" in " ".join((out / "group/report.html").read_text().split())


def test_it_can_be_added_to(data, out, capsys):
    assert participant(data, out, *DESIGN, "--structures", "all") == 64
    assert "structures: 3rd-Ventricle was absent" in capsys.readouterr().err
    assert participant(data, out, *DESIGN, "atrophy", "--overwrite") == 0
    assert group(data, out) == 0
    assert {"atrophy", "noise", "lesion"} <= set(table(out, "cases").kind)
    assert set(table(out, "metrics").status) == {"ok"}


def test_a_folder_of_patients_is_redone_only_with_consent(data, written, capsys):
    out = written.with_name("patients")
    before = (out / "volumes.tsv").read_text()
    words = ["segment", str(data.ms), "-o", str(out), "--atlas-dir", str(data.atlases)]
    assert tools.main(words) == 64
    assert "--overwrite" in capsys.readouterr().err
    assert (out / "volumes.tsv").read_text() == before
    assert tools.main([*words, "--overwrite"]) == 0
    (row,) = read_table(out / "volumes.tsv").itertuples()
    assert row.Thalamus > 0
