"""`--brain-mask bet` asks for BET only when a scan has a skull."""

import shutil
from unittest.mock import patch

import pytest

from bids_lesionsim.anatomy import fsl
from bids_lesionsim.errors import MissingInputError, UsageError
from bids_lesionsim.imaging.io import write_volume
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation import toolbox
from bids_lesionsim.study.design import Study
from bids_lesionsim.study.participant import run_participant
from bids_lesionsim.study.pooling import StudyFolder, check_comparable
from tests.standins.install import install_standins
from tests.standins.scans import scan


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = install_standins(tmp_path / "tools", monkeypatch)
    monkeypatch.setenv("PATH", str(home / "bin"))
    return home


def dataset(root, **skulls):
    for subject, skull in skulls.items():
        write_volume(root / f"sub-{subject}/anat/sub-{subject}_T1w.nii.gz", scan(skull=skull)[0])
    (root / "dataset_description.json").write_text(f'{{"Name": "{root.name}"}}')
    return root


def simulate(data, out, **options):
    study = Study(data, methods=["samseg"], controls=[], settings=Settings(brain_mask="bet"))
    return run_participant(study, out, stage="simulate", nprocs=1, **options).states


def test_a_head_can_join_stripped_scans(tmp_path, home):
    data, out = dataset(tmp_path / "data", a=False), tmp_path / "out"
    (home / "bin" / "bet").rename(home / "bet")
    first = simulate(data, out)
    assert set(first.values()) == {"ok"}

    dataset(data, b=True)
    with pytest.raises(MissingInputError, match="`bet` is not on PATH"):
        simulate(data, out)
    (home / "bet").rename(home / "bin" / "bet")
    assert simulate(data, out, dry_run=True).items() > first.items()
    assert set(simulate(data, out).values()) == {"ok"}

    (home / "etc" / "fslversion").write_text("6.1")
    with pytest.raises(UsageError, match=r"bet was FSL 6\.0\.7-standin, and is now FSL 6\.1"):
        simulate(data, out)
    shutil.rmtree(data / "sub-b")
    assert simulate(data, out, dry_run=True) == first


def test_a_folder_that_lists_bet_among_its_tools_can_be_extended_and_pooled(tmp_path, home):
    data, out = dataset(tmp_path / "data", a=False), tmp_path / "out"
    as_in_0_2_0 = toolbox.versions(Settings()) | fsl.versions("bet")
    with patch.object(toolbox, "versions", return_value=as_in_0_2_0):
        first = simulate(data, out)
    assert simulate(data, out, dry_run=True) == first
    assert simulate(dataset(data, b=True), out, dry_run=True).items() > first.items()

    simulate(dataset(tmp_path / "more", c=False), tmp_path / "new")
    check_comparable([StudyFolder.open(out), StudyFolder.open(tmp_path / "new")])

    (home / "etc" / "fslversion").write_text("6.1")
    with pytest.raises(UsageError, match=r"is now FSL 6\.1"):
        simulate(data, out)
