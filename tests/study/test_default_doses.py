import shutil

import pytest

from bids_lesionsim import Selection, Study, run_participant
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.study.plan import planned_cases, read_plans
from tests.studies import participant

DOSES = {"msp2x1p5ml", "msp2x7ml"}


def study(data, **design):
    one = Selection(participants=("h1",), donors=("p2",))
    return Study(data.healthy, [data.ms], data.atlases, controls=(), selection=one, **design)


@pytest.fixture
def imports(small_data, tmp_path_factory):
    anat = tmp_path_factory.mktemp("other") / "sub-h1" / "anat"
    anat.mkdir(parents=True)
    labels = next(small_data.healthy.glob("derivatives/*/sub-h1/**/*_dseg.nii.gz"))
    shutil.copy(labels, anat / "sub-h1_desc-healthy_dseg.nii.gz")
    return {"other": anat.parents[1]}


@pytest.mark.parametrize(
    ("loads_ml", "own", "others"),
    [(None, DOSES, set()), (3, {"msp2x3ml"}, {"msp2x3ml"}), ("none", set(), set())],
)
def test_only_fusion_gets_doses_unasked(small_data, imports, tmp_path, loads_ml, own, others):
    chosen = study(small_data, loads_ml=loads_ml, imports=imports)
    tasks = run_participant(chosen, tmp_path, dry_run=True).states

    def doses(method):
        cases = (name.split("/")[-1] for name in tasks if name.startswith(f"seg-{method}/"))
        return {case for case in cases if case.endswith("ml")}

    assert (doses("fusion"), doses("fusion+mask"), doses("other")) == (own, own, others)


def test_the_group_level_expects_default_doses_of_fusion_alone(small_data, imports, tmp_path):
    run_participant(study(small_data, imports=imports), tmp_path, stage="simulate", nprocs=1)
    plans = read_plans(OutputFolder(tmp_path))
    methods = {case.label: names for _, case, names in planned_cases(plans)}
    assert methods["msp2"] == ["fusion", "fusion+mask", "other"]
    assert methods["msp2x7ml"] == ["fusion", "fusion+mask"]


def test_none_stands_alone(small_data, tmp_path, capsys):
    assert participant(small_data, tmp_path, "--loads", "none", "5") == 64
    assert "--loads" in capsys.readouterr().err
