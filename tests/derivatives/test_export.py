import itertools
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from bids_lesionsim.anatomy.schemes import SCHEMES, read_structures
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.derivatives.authoring import write_description, write_label_table
from bids_lesionsim.derivatives.description import describe
from bids_lesionsim.derivatives.export import export_bids, export_nnunet, split_cases
from bids_lesionsim.derivatives.imported import exported_label, read_imported
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import InputError, MissingInputError, OutputError
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.io import read_labels, write_volume
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.scans import Dataset
from bids_lesionsim.tsv import read_table
from tests.validator import validation_errors

GRID = Grid((6, 6, 6), np.eye(4))
HOSTS = {"sub-a_ses-1_run-1": "a", "sub-a_ses-1_run-2": "a", "sub-b": "b"}
CASES = {
    "healthy": ("healthy", None),
    "msp": ("lesion", "p"),
    "msq": ("lesion", "q"),
    "shamp": ("sham", "p"),
}


def labels_of(value, grid=GRID):
    return Labels(np.full(grid.shape, value), grid)


@pytest.fixture
def study(tmp_path):
    out, rng, rows = OutputFolder(tmp_path / "out"), np.random.default_rng(0), []
    for (host, person), (case, (kind, donor)) in itertools.product(HOSTS.items(), CASES.items()):
        write_volume(out.image(host, case), Image(rng.random(GRID.shape), GRID))
        write_volume(out.manual_labels(host), labels_of(49))
        if donor:
            write_volume(out.lesion_mask(host, case), Mask(np.ones(GRID.shape), GRID))
            write_volume(out.drawn_mask(host, case), Mask(np.tri(6)[..., None] * np.ones(6), GRID))
        load_ml = 0.2 if donor else 0
        rows.append((host, case, kind, person, donor, donor, None, load_ml, 1.5 * load_ml))
    columns = "host case kind person donor donor_person dose_ml load_ml drawn_ml"
    cases = pd.DataFrame(rows, columns=columns.split())
    return out, cases.assign(dataset="Healthy", donor_dataset="Patients")


@pytest.fixture
def sources(study, tmp_path):
    """The hosts', the donors' and the atlases' datasets, as the study has recorded them."""
    datasets = []
    for name, licence in [("Healthy", "CC-BY-NC-3.0"), ("Patients", "CC0"), ("Atlases", "Other")]:
        write_description(tmp_path / "in puts" / name, name, "raw", License=licence)
        datasets.append(Dataset(name, tmp_path / "in puts" / name))
    masks = datasets[1].root / "derivatives" / "manual"
    write_description(masks, "Masks", "derivative", License="CC-BY-4.0")
    write_volume(masks / "sub-p/anat/sub-p_label-L_mask.nii.gz", labels_of(1))
    describe(study[0].root, "Study", datasets, PAPER_STRUCTURES, works=True)
    return tmp_path / "in puts"


@pytest.mark.parametrize("recorded", [True, False])
def test_both_exports_name_their_sources_licences(study, sources, tmp_path, recorded):
    if recorded:
        shutil.rmtree(sources)
    else:
        # As release 0.2.0 wrote it.
        path = study[0].root / "dataset_description.json"
        stored = json.loads(path.read_text())
        stored["SourceDatasets"] = [{"URL": entry["URL"]} for entry in stored["SourceDatasets"]]
        path.write_text(json.dumps(stored))
    export_bids(*study, tmp_path / "raw")
    export_nnunet(*study, tmp_path / "nn")
    for file in "raw/README", "raw/dataset_description.json", "nn/README", "nn/dataset.json":
        text = (tmp_path / file).read_text()
        assert "Healthy: CC-BY-NC-3.0" in text
        assert "Patients: CC0; derivatives/manual: CC-BY-4.0" in text
        assert "Atlases" not in text
        assert str(tmp_path) not in text


def test_nnunet_has_a_channel_for_each_grafted_contrast(study, tmp_path):
    out, cases = study
    for host, case in itertools.product(["sub-a_ses-1_run-1", "sub-b"], CASES):
        write_volume(out.image(host, case, "FLAIR"), Image(np.ones(GRID.shape), GRID))
    write_volume(out.image("sub-b", "healthy", "T2w"), Image(np.ones(GRID.shape), GRID))
    omitted = export_nnunet(out, cases, tmp_path / "nn")
    assert [count for reason, count in omitted.items() if "no FLAIR" in reason] == [3]
    description = json.loads((tmp_path / "nn" / "dataset.json").read_text())
    assert description["channel_names"] == {"0": "T1w", "1": "FLAIR"}
    table = read_table(tmp_path / "nn" / "cases.tsv")
    assert description["numTraining"] == len(table) == 6
    for name, host, case in table[["identifier", "host", "case"]].to_numpy():
        channel = tmp_path / "nn" / "imagesTr" / f"{name}_0001.nii.gz"
        assert channel.read_bytes() == out.image(host, case, "FLAIR").read_bytes()

    export_nnunet(out, cases, tmp_path / "t1w", contrasts=["T1w"])
    assert len(list(tmp_path.glob("t1w/imagesTr/*"))) == 9
    with pytest.raises(InputError, match="no T2w; --contrasts T1w"):
        export_nnunet(out, cases, tmp_path / "t2w", contrasts=["T2w"])


def test_the_drawn_masks_are_exported_on_request_where_there_are_any(study, tmp_path):
    out, cases = study
    export_nnunet(out, cases, tmp_path / "nn", "lesions", "drawn")
    assert {read_labels(p).data.sum() for p in tmp_path.glob("nn/labelsTr/*")} == {0, 126}
    with pytest.raises(InputError, match="no drawn masks"):
        export_bids(out, cases.assign(drawn_ml=np.nan), tmp_path / "raw", "drawn")


def test_each_case_is_a_subject_of_a_valid_dataset(study, tmp_path):
    out, cases = study
    write_volume(out.image("sub-b", "msp", "FLAIR"), Image(np.ones(GRID.shape), GRID))
    export_bids(out, cases, tmp_path / "raw")
    table = read_table(tmp_path / "raw" / "participants.tsv")
    assert table.participant_id.nunique() == len(cases)
    for subject, host, case in table[["participant_id", "host", "case"]].to_numpy():
        exported = tmp_path / "raw" / subject / "anat" / f"{subject}_T1w.nii.gz"
        assert exported.read_bytes() == out.image(host, case).read_bytes()
    assert len(list(tmp_path.glob("raw/sub-*/anat/*_FLAIR.nii.gz"))) == 1
    assert len(list(tmp_path.glob("raw/derivatives/lesions/sub-*/anat/*_mask.nii.gz"))) == 6
    assert validation_errors(tmp_path / "raw") == []


@pytest.mark.parametrize("export", [export_bids, export_nnunet])
def test_a_folder_in_use_is_left_alone(study, tmp_path, export):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "README").write_text("mine")
    with pytest.raises(OutputError, match="in use"):
        export(*study, tmp_path / "raw")
    assert [path.read_text() for path in (tmp_path / "raw").iterdir()] == ["mine"]


def test_nnunet_gets_consecutive_labels_and_no_controls(study, tmp_path):
    assert export_nnunet(*study, tmp_path / "nn") == {"controls are no training data": 3}
    description = json.loads((tmp_path / "nn" / "dataset.json").read_text())
    assert list(description["labels"].values()) == list(range(16))
    for name in read_table(tmp_path / "nn" / "cases.tsv").identifier:
        assert (tmp_path / "nn" / "imagesTr" / f"{name}_0000.nii.gz").exists()
        labels = read_labels(tmp_path / "nn" / "labelsTr" / f"{name}.nii.gz")
        assert set(labels.data.flat) == {description["labels"]["Right-Thalamus"]}


def test_nnunet_learns_lesions_where_there_are_no_manual_labels(study, tmp_path):
    out, cases = study
    for host in HOSTS:
        out.manual_labels(host).unlink()
    with pytest.raises(InputError, match="--target lesions"):
        export_nnunet(out, cases, tmp_path / "nn")
    export_nnunet(out, cases, tmp_path / "nn", "lesions")
    for name, kind in read_table(tmp_path / "nn" / "cases.tsv")[["identifier", "kind"]].to_numpy():
        labels = read_labels(tmp_path / "nn" / "labelsTr" / f"{name}.nii.gz")
        assert labels.data.max() == (kind == "lesion")


@pytest.mark.parametrize(("n_people", "n_patients"), [(2, 2), (4, 25), (15, 3), (3, 0)])
def test_no_person_or_patient_is_on_both_sides_of_a_split(n_people, n_patients):
    patients = [None, *(f"p{n}" for n in range(n_patients))]
    cases = {
        f"h{person}-{session}-{patient}": (f"h{person}", patient)
        for person, session, patient in itertools.product(range(n_people), (1, 2), patients)
    }
    validated = set()
    for fold in split_cases(list(cases), *zip(*cases.values(), strict=True)):
        train, val = ({who for n in fold[side] for who in cases[n] if who} for side in fold)
        assert train and val and train.isdisjoint(val)
        assert len(train | val) == n_people + n_patients
        validated |= val
    assert len(validated) == n_people + n_patients


def test_one_patient_cannot_be_split():
    with pytest.raises(InputError, match="two of each"):
        list(split_cases(["x", "y"], ["a", "b"], ["p", "p"]))


def segment_export(folder, image, name="anat/{}_dseg.nii.gz", labels=None):
    subject = f"sub-{exported_label(image)}"
    path = folder / subject / name.format(subject)
    write_volume(path, labels or labels_of(10))
    return path


def test_segmentations_of_an_export_are_found_until_the_case_changes(study, tmp_path):
    out, _ = study
    image = out.image("sub-b", "msp")
    path = segment_export(tmp_path / "tool", image)
    imported = read_imported(tmp_path / "tool")
    assert imported.find(image).path == path
    assert imported.find(out.image("sub-b", "msq")) is None
    shutil.copyfile(out.image("sub-b", "msq"), image)
    assert imported.find(image) is None
    assert exported_label(image) in imported.why_absent(image)


def test_our_own_names_are_found_and_runs_are_kept_apart(study, tmp_path):
    out, _ = study
    path = OutputFolder(tmp_path / "tool").segmentation("sub-a_ses-1_run-2", "msp", "theirs")
    write_volume(path, labels_of(10))
    imported = read_imported(tmp_path / "tool")
    assert imported.find(out.image("sub-a_ses-1_run-2", "msp")).path == path
    assert imported.find(out.image("sub-a_ses-1_run-1", "msp")) is None


def test_a_label_table_gives_the_values_on_any_grid(study, tmp_path):
    image = study[0].image("sub-b", "healthy")
    coarse = Grid((4, 4, 4), np.diag([2.0, 2, 2, 1]))
    segment_export(tmp_path / "tool", image, labels=labels_of(60, coarse))
    write_label_table(tmp_path / "tool", SCHEMES["neuromorphometrics"])
    labels = read_structures(read_imported(tmp_path / "tool").find(image), GRID)
    assert np.array_equal(labels.data, labels_of(10).data)


def test_a_pattern_chooses_among_several_and_template_spaces_are_passed_over(study, tmp_path):
    image, tool = study[0].image("sub-b", "healthy"), tmp_path / "tool"
    wanted = segment_export(tool, image, "anat/{}_desc-aseg_dseg.nii.gz")
    segment_export(tool, image, "anat/{}_space-MNI152NLin2009cAsym_desc-aseg_dseg.nii.gz")
    plain = segment_export(tool, image, "mri/aseg.nii.gz")
    assert read_imported(tool).find(image).path == wanted

    segment_export(tool, image)
    with pytest.raises(InputError, match="segment the same case"):
        read_imported(tool)
    assert read_imported(tool / "**" / "*desc-aseg*").find(image).path == wanted
    assert read_imported(tool / "*" / "mri" / "aseg.nii.gz").find(image).path == plain


def test_a_folder_with_nothing_to_import_is_refused(tmp_path):
    with pytest.raises(MissingInputError, match="no folder"):
        read_imported(tmp_path / "absent")
    with pytest.raises(MissingInputError, match="names a case"):
        read_imported(tmp_path)
