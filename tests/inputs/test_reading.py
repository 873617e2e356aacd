import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bids_lesionsim.anatomy.schemes import SCHEMES
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import InputError, MissingInputError, UsageError
from bids_lesionsim.inputs.dataset import open_dataset
from bids_lesionsim.inputs.reading import (
    host_reader,
    read_atlases,
    read_donors,
    read_hosts,
    read_patients,
)
from bids_lesionsim.inputs.selection import DonorFolder, Selection
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Patient, Scan
from bids_lesionsim.segmenters.registry import SegmenterOptions
from bids_lesionsim.study.design import Study
from tests.inputs.datasets import add, write_json
from tests.support import SHARED, needs_real_scans

ALL = Selection()
TABLE = "index\tname\n" + "".join(f"{s.value + 100}\t{s.name}\n" for s in PAPER_STRUCTURES)


def subjects(root):
    return {host.name[4:]: host.person for host in read_hosts(root, ALL)}


def names(scans):
    return [scan.name for scan in scans]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "ses-9_données [v2]"


def test_hosts_keep_their_entities_and_get_their_own_files(root):
    scans = ["sub-01_ses-a_run-01", "sub-01_ses-a_run-02", "sub-01_ses-b", "sub-02_acq-fast"]
    add(root, *(f"{scan}_T1w" for scan in scans), "sub-01_ses-b_part-phase_T1w")
    add(root, "sub-01_ses-a_run-1_FLAIR", "sub-01_ses-a_run-2_FLAIR", "sub-01_ses-a_PDw")
    add(root, "manual/sub-01_ses-a_run-2_dseg", "manual/sub-02_dseg")
    add(root, "bet/sub-01_ses-b_desc-brain_mask", "bet/sub-02_space-MNI_desc-brain_mask")
    (root / "derivatives/manual/dseg.tsv").write_text(TABLE)
    hosts = read_hosts(root, ALL)
    assert names(hosts) == scans
    assert [host.labels and host.labels.scheme[110] for host in hosts] == [None, 10, None, 10]
    assert [bool(host.brain_mask) for host in hosts] == [False, False, True, False]
    assert [list(host.contrasts) for host in hosts] == [["FLAIR", "PDw"]] * 2 + [[], []]
    assert hosts[1].contrasts["FLAIR"].name == "sub-01_ses-a_run-2_FLAIR.nii"


@pytest.mark.parametrize("label", ["01", "sub-01", "1"])
def test_participants_and_sessions_as_people_type_them(root, label):
    add(root, "sub-01_ses-01_T1w", "sub-01_ses-02_T1w", "sub-010_ses-02_T1w")
    chosen = Selection(participants=(label,), sessions=("ses-2",))
    assert names(read_hosts(root, chosen)) == ["sub-01_ses-02"]


def test_what_is_not_there_is_named(root):
    with pytest.raises(MissingInputError, match="no folder"):
        read_hosts(root, ALL)
    add(root, "sub-01_T1w", "sub-001_T1w", "sub-2_T2w")
    with pytest.raises(MissingInputError, match=r"(?s)label x.*label 1\. Choose from: 001, 01\."):
        read_hosts(root, Selection(participants=("x", "1")))
    with pytest.raises(MissingInputError, match="no T1w scan of 2"):
        read_hosts(root, Selection(participants=("01", "2")))
    with pytest.raises(MissingInputError, match="no session"):
        read_hosts(root, Selection(sessions=("1",)))
    with pytest.raises(MissingInputError, match="no sub-"):
        read_hosts(root / "sub-01", ALL)


def test_people_and_traits(root):
    add(root, "sub-01_T1w", "sub-02_T1w", "sub-A_T1w", "sub-B_T1w")
    table = root / "participants.tsv"
    table.write_text("Participant ID\tPerson\tAge\n1\tsub-P\t30\nsub-02\tP\tn/a\nSUB-a\t\t41\n")
    assert subjects(root) == {"01": "P", "02": "P", "A": "A", "B": "B"}
    assert [host.traits for host in read_hosts(root, ALL)] == [{"age": "30"}, {}, {"age": "41"}, {}]
    table.write_text("participant_id\tperson\nsub-01\tP\n01\tQ\n")
    with pytest.raises(InputError, match="two rows for sub-01"):
        subjects(root)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            {"acquisition": None, "datatype": "anat", "suffix": "T1w"},
            ["sub-1_run-1", "sub-1_run-2"],
        ),
        ({"acquisition": "*"}, ["sub-1_acq-x"]),
        ({"run": [2, None]}, ["sub-1_acq-x", "sub-1_run-2"]),
        ({"run": "01"}, ["sub-1_run-1"]),
    ],
)
def test_filter_files_as_fmriprep_takes_them(root, query, expected):
    add(root, "sub-1_run-1_T1w", "sub-1_run-2_T1w", "sub-1_acq-x_T1w")
    file = write_json(root / "filter.json", {"t1w": query, "bold": {"task": "rest"}})
    assert names(read_hosts(root, Selection(filter_file=file))) == expected


@pytest.mark.parametrize(("donors", "t1w"), [("donors", "t1w"), ("Donors", "T1w")])
def test_a_filter_for_hosts_spares_the_donors(root, donors, t1w):
    add(root, *(f"sub-1_ses-{n}_{kind}" for n in "ab" for kind in ("T1w", "label-L_mask")))
    queries = {"t1w": {"session": "a"}, donors: {t1w: {"session": "b"}}}
    selection = Selection(filter_file=write_json(root / "filter.json", queries))
    assert names(read_hosts(root, selection)) == ["sub-1_ses-a"]
    assert names(read_donors([root], selection)) == ["sub-1_ses-b"]


@pytest.mark.parametrize(
    "content",
    [
        {"t1": {}},
        {"t1w": {"acq": "x"}},
        {"t1w": 1},
        {"t1w": {"run": {}}},
        {"t1w": {"run": "x"}},
        {"t1w": {}, "T1w": {}},
        {"donors": {"atlases": {}}},
    ],
)
def test_a_filter_that_would_do_nothing_is_refused(root, content):
    add(root, "sub-1_run-1_T1w")
    with pytest.raises((UsageError, MissingInputError), match="filter file"):
        read_hosts(root, Selection(filter_file=write_json(root / "filter.json", content)))


def test_validation_names_the_scan_and_can_be_skipped(root):
    add(root, "sub-1_T1w", "sub-2_desc-preproc_T1w")
    with pytest.raises(InputError, match=r"preproc_T1w\.nii is not a valid BIDS name"):
        read_hosts(root, ALL)
    (root / "dataset_description.json").unlink()
    with pytest.raises(MissingInputError, match="--skip-bids-validation"):
        read_hosts(root, ALL)
    assert names(read_hosts(root, Selection(validate=False))) == ["sub-1", "sub-2"]


def test_scans_that_would_share_a_name_are_refused(root):
    add(root, "sub-1_T1w").with_suffix(".nii.gz").touch()
    with pytest.raises(InputError, match="would both be named sub-1"):
        read_hosts(root, ALL)


def test_links_are_followed_and_absent_content_is_kept_for_the_checks(root, tmp_path, caplog):
    add(tmp_path / "store", "sub-1_T1w")
    for path in (add(root, "sub-2_T1w"), add(root, "sub-2_FLAIR")):
        path.unlink()
        path.symlink_to("../../.git/annex/objects/absent")
    (root / "sub-1").symlink_to(tmp_path / "store/sub-1")
    (tmp_path / "link").symlink_to(root)
    hosts = read_hosts(tmp_path / "link", ALL)
    assert names(hosts) == ["sub-1", "sub-2"]
    assert not hosts[1].contrasts and "datalad get" in caplog.text


@pytest.mark.parametrize("ending", ["FLAIR_roi", "space-FLAIR_label-L_mask", "label-L_mask"])
def test_a_mask_drawn_on_the_flair(root, ending):
    add(root, "sub-1_acq-mprage_T1w", "sub-1_acq-3d_FLAIR")
    flair = add(root, f"sub-1_{ending}", "sub-1_acq-2d_FLAIR", spacing_mm=3)
    assert read_donors([root], ALL)[0].mask_drawn_on == flair


def test_a_mask_on_another_grid_needs_the_image_that_its_name_gives(root):
    add(root, "sub-1_T1w", "sub-2_T1w")
    add(root, "sub-1_label-L_mask", "sub-2_FLAIR_roi", spacing_mm=3)
    assert read_donors([root], Selection(donors=("1",)))[0].mask_drawn_on is None
    with pytest.raises(MissingInputError, match="drawn on a FLAIR image"):
        read_donors([root], ALL)


def test_masks_follow_a_pipelines_own_copy_of_the_scan(root):
    add(root, "sub-1_T1w")
    kinds = ("desc-brain_mask", "label-L_mask", "desc-preproc_T1w")
    moved = add(root, *(f"acpc/sub-1_{kind}" for kind in kinds), spacing_mm=2)
    [donor] = read_donors([root], ALL)
    assert (donor.mask_drawn_on, donor.brain_mask) == (moved, None)


def test_two_raters_are_named_and_one_can_be_preferred(root):
    add(root, "sub-1_T1w", "rater10/sub-1_label-L_mask")
    first = add(root, "rater1/sub-1_label-L_mask")
    with pytest.raises(InputError, match=r"rater1/.*rater10/.*--prefer"):
        read_donors([root], ALL)
    for prefer in [("rater1",), ("consensus", "RATER1", "rater10")]:
        assert read_donors([root], Selection(prefer=prefer))[0].lesion_mask == first


def test_a_mask_is_not_guessed_onto_a_run_or_a_session(root):
    add(root, "sub-1_run-1_T1w", "sub-1_run-2_T1w", "sub-1_label-L_mask")
    add(root, "sub-2_ses-a_T1w", "sub-2_ses-b_T1w", "sub-2_label-L_mask", "sub-3_T1w")
    with pytest.raises(InputError, match=r"(?s)any of sub-1_run-1.*no T1w scan of sub-2.*3 has no"):
        read_donors([root], ALL)
    file = write_json(root / "filter.json", {"donors": {"t1w": {"run": 2}}})
    assert names(read_donors([root], Selection(filter_file=file))) == ["sub-1_run-2"]


def test_a_patients_mask_is_not_passed_over(root):
    add(root, "sub-1_T1w", "sub-1_space-MNI_label-L_mask")
    with pytest.raises(InputError, match="belongs to no T1w scan"):
        read_patients(root, ALL)
    native = add(root, "sub-1_label-L_mask")
    assert read_patients(root, ALL)[0].lesion_mask == native


def test_a_mask_goes_to_the_scan_that_has_exactly_its_entities(root):
    add(root, "sub-1_T1w", "sub-1_ce-gad_T1w", "sub-1_label-L_mask")
    assert names(read_donors([root], ALL)) == ["sub-1"]
    assert [type(scan) for scan in read_patients(root, ALL)] == [Patient, Scan]


def test_donor_labels_tell_datasets_sessions_and_runs_apart(tmp_path):
    for name in "ab":
        for scan in ("sub-01", "sub-02_ses-1_run-1", "sub-02_ses-2"):
            add(tmp_path / name, f"{scan}_T1w", f"{scan}_label-L_mask")

    def labels(*roots, donors=()):
        return [donor.label for donor in read_donors(roots, Selection(donors=donors))]

    a, b = tmp_path / "a", f"B={tmp_path / 'b'}"
    assert labels(a) == ["01", "02ses1run1", "02ses2"]
    assert labels(b, a) == labels(a) + labels(b)
    assert labels(a, b, donors=("sub-02", "B02ses2")) == ["02ses1run1", "02ses2", "B02ses2"]
    with pytest.raises(InputError, match="--ms-dir PREFIX=PATH"):
        labels(a, tmp_path / "b")
    with pytest.raises(InputError, match="given twice"):
        labels(a, f"B={a}")
    with pytest.raises(MissingInputError, match="no donor with the label 03"):
        labels(a, donors=("03",))


def test_a_programs_labels_are_no_truth_unless_preferred(root, caplog):
    add(root, "sub-1_T1w", "pipeline/sub-1_desc-aseg_dseg", "synthseg/sub-1_dseg")
    description = {"GeneratedBy": [{"Name": "fMRIPrep"}]}
    write_json(root / "derivatives/pipeline/dataset_description.json", description)
    assert read_hosts(root, ALL)[0].labels is None
    assert "--prefer" in caplog.text
    assert read_hosts(root, Selection(prefer=("aseg",)))[0].labels.scheme == SCHEMES["freesurfer"]


def test_a_study_in_the_derivatives_is_no_input(root):
    add(root, "sub-1_T1w", "sim/sub-1_desc-manual_dseg", "sim/sub-1_desc-brain_mask")
    write_json(OutputFolder(root / "derivatives/sim").provenance, {})
    [host] = read_hosts(root, ALL)
    assert (host.labels, host.brain_mask) == (None, None)


def test_a_table_beats_the_option_which_beats_the_name(root):
    labels = add(root, "sub-1_T1w", "manual/sub-1_seg-CerebrA_dseg")
    assert read_atlases(root, ALL)[0].labels.scheme == SCHEMES["cerebra"]
    ibsr = Selection(label_scheme="ibsr")
    assert read_atlases(root, ibsr)[0].labels.scheme == SCHEMES["freesurfer"]
    (labels.parents[2] / "dseg.tsv").write_text("not this one")
    (labels.parents[2] / "seg-CerebrA_dseg.tsv").write_text(TABLE)
    assert read_atlases(root, ibsr)[0].labels.scheme[110] == 10


def test_labels_and_their_table_are_required_of_atlases(root):
    add(root, "sub-1_T1w", "sub-2_T1w", "manual/sub-1_dseg")
    with pytest.raises(MissingInputError, match=r"(?s)no dseg\.tsv.*sub-2 has no labels"):
        read_atlases(root, ALL)
    assert not any(host.labels for host in read_hosts(root, Selection(label_scheme="none")))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("index\tname\n1\tNoyau\n", "does not name Left-Thalamus or any"),
        (TABLE + "110\tOther\n", "110 two names"),
        (TABLE + "1.5\tOther\n", "whole number"),
    ],
)
def test_bad_label_tables(root, table, cause):
    add(root, "sub-1_T1w", "sub-1_dseg")
    (root / "dseg.tsv").write_text(table)
    with pytest.raises(InputError, match=cause):
        read_hosts(root, ALL)


def test_unvalidated_atlases_load_neither_pybids_nor_pandas(root):
    add(root, "sub-1_T1w", "sub-1_seg-cma_dseg")
    code = (
        "import sys, pathlib, bids_lesionsim.inputs.reading as inputs;"
        "inputs.read_atlases(pathlib.Path(sys.argv[1]), inputs.Selection(validate=False));"
        "sys.exit(bool({'bids', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code, root], check=False).returncode == 0


@needs_real_scans
def test_the_real_datasets():
    hosts = read_hosts(SHARED / "healthy", ALL)
    assert len(hosts) == len(list(SHARED.glob("healthy/sub-*/*/anat/*_T1w.nii.gz")))
    assert (
        len({host.person for host in hosts}) == len(list(SHARED.glob("healthy/sub-*"))) < len(hosts)
    )
    assert all(host.labels for host in hosts)
    assert len(read_atlases(SHARED / "atlases", ALL)) == 15
    labels = [donor.label for donor in read_donors([SHARED / "ms"], ALL)]
    assert labels == sorted(path.name.removeprefix("sub-") for path in SHARED.glob("ms/sub-*"))


@pytest.mark.parametrize(
    "blank", ["NA", "NaN", "<NA>", "#N/A", "NULL", "None", "-", ".", "?", "unknown", "-99", "#REF!"]
)
def test_a_blank_person_merges_no_subjects(root, blank):
    add(root, "sub-01_T1w", "sub-02_T1w", "sub-03_T1w", "sub-04_T1w")
    rows = f"01\t{blank}\n02\t{blank}\n03\tAnn\n04\tann\n"
    (root / "participants.tsv").write_text("participant_id\tperson\n" + rows)
    assert subjects(root) == {"01": "01", "02": "02", "03": "Ann", "04": "Ann"}


@pytest.mark.parametrize(
    ("of_hosts", "of_atlases", "kept"),
    [
        ("", "", [["2", "3"], ["1", "2", "3"]]),
        ("01\tP\n09\tP\n", "", [["2", "3"], ["2", "3"]]),
        ("", "1\tQ\n2\tQ\n", [["3"], ["1", "2", "3"]]),
        ("01\tP\n09\tR\n", "1\tQ\n2\tr\n", [["1", "2", "3"], ["1", "3"]]),
    ],
)
def test_a_host_is_never_its_own_atlas(tmp_path, of_hosts, of_atlases, kept):
    hosts, atlases = tmp_path / "hosts", tmp_path / "atlases"
    add(hosts, "sub-01_T1w", "sub-09_T1w")
    for n in (1, 2, 3):
        add(atlases, f"sub-{n}_T1w", f"sub-{n}_seg-cma_dseg", spacing_mm=n + 1)
    for root, rows in ((hosts, of_hosts), (atlases, of_atlases)):
        (root / "participants.tsv").write_text("participant_id\tperson\n" + rows)
    unvalidated = Selection(validate=False)
    library = read_atlases(atlases, unvalidated)
    others = [atlases_of_others(host, library) for host in read_hosts(hosts, unvalidated)]
    assert [[atlas.name[4:] for atlas in some] for some in others] == kept


def test_lone_values_in_python_are_lists_of_one(root):
    assert Selection(participants=1, sessions=None, donors=[7, "x"]) == Selection(
        participants=("1",), donors=("7", "x")
    )
    for definition in ("my.toml", Path("my.toml")):
        assert SegmenterOptions(definitions=definition).definitions == (Path("my.toml"),)
    study = Study(root, ms_dirs=DonorFolder(root), loads_ml=2, controls="none", methods="fusion")
    assert (study.ms_dirs, study.loads_ml) == ((DonorFolder(root),), (2,))
    assert (study.controls, study.methods) == ((), ("fusion",))
    assert Study(root, root, loads_ml=np.array([1, 2]), controls=None).loads_ml == (1, 2)
    with pytest.raises(UsageError, match="--loads"):
        Study(root, root, loads_ml="many")


def test_a_unit1_stands_in_for_a_t1w(root, caplog):
    add(root, "sub-1_UNIT1", "sub-1_label-L_mask", "sub-2_UNIT1", "sub-2_T1w", "sub-2_label-L_mask")
    assert [d.t1w.name for d in read_donors([root], ALL)] == ["sub-1_UNIT1.nii", "sub-2_T1w.nii"]
    assert "sub-2_UNIT1.nii" in caplog.text
    file = write_json(root / "filter.json", {"t1w": {"suffix": "UNIT1"}})
    patients = read_patients(root, Selection(filter_file=file))
    assert [(p.t1w.name[6:], type(p)) for p in patients] == [("UNIT1.nii", Patient)] * 2


def test_a_sham_source_is_read_without_a_word(root, caplog):
    add(root, "sub-1_T1w", "sub-2_T2w", "fsl/sub-1_dseg")
    scans_of = host_reader(open_dataset(root), Selection(participants="2"))
    assert (names(scans_of("1")), scans_of("2"), caplog.text) == (["sub-1"], [], "")


def test_a_subject_whose_row_is_mistyped_is_named(root, caplog):
    add(root, "sub-01_T1w", "sub-02_T1w")
    (root / "participants.tsv").write_text("participant_id\tperson\n1.0\tP\nsub-O2\tP\n")
    assert subjects(root) == {"01": "P", "02": "02"}
    assert caplog.messages[0].split("\n  ")[1:] == [str(root / "sub-02")]
