import pytest

from bids_lesionsim.errors import InputError
from bids_lesionsim.inputs.reading import read_donors, read_patients
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.scans import Patient, Scan
from tests.inputs.datasets import add, put

ALL = Selection(validate=False)


@pytest.mark.parametrize("place", ["", "labels/", "lab/rater/"])
@pytest.mark.parametrize(
    "ending",
    [
        "label-L_mask",
        "label-lesion_mask",
        "label-lesion_roi",
        "label-lesion_seg",
        "label-lesion_probseg",
        "label-lesion_desc-filled_mask",
        "label-WMH_mask",
        "seg-lesion_mask",
        "seg-lesions_dseg",
        "desc-lesion_mask",
        "desc-WMLesions_dseg",
        "desc-manual_roi",
        "T1w_lesion-manual",
        "LESIONMASK",
        "FLAIR_roi",
        "label-L_desc-T1lesion_mask",
        "space-T1w_label-L_mask",
    ],
)
def test_lesion_masks_as_datasets_name_them(tmp_path, caplog, place, ending):
    add(tmp_path, "sub-1_T1w", "sub-1_desc-brain_mask", "sub-1_label-WM_mask")
    mask = add(tmp_path, f"{place}sub-1_{ending}")
    [donor] = read_donors([tmp_path], ALL)
    assert (donor.lesion_mask, donor.mask_drawn_on, caplog.text) == (mask, None, "")


@pytest.mark.parametrize(
    "name",
    [
        "lst-ai/sub-01/ses-02/anat/sub-01_ses-02_space-flair_seg-lst.nii",
        "x/sub-01/ses-02/space-flair_seg-lst.nii",
        "x/sub-01_ses-02/output/space-flair_desc-annotated_seg-lst.nii",
        "x/sub-01/ses-02/anat/ples_lpa_msub-01_ses-02_FLAIR.nii",
        "x/ples_lga_0.3_rmsub-01_ses-02_FLAIR.nii",
        "x/sub-01/bles_0.5_lpa_mFLAIR.nii",
        "samseg/sub-01/posteriors/Lesions.mgz",
        "x/sub-01/baseline_2ch_hard_seg.nii",
        "x/sub-01/bianca_output.nii",
        "x/sub-01/anat/sub-01_mimosa_binary_mask_0.2.nii",
        "x/sub-01/Consensus.nii",
        "x/sub-01/ManualSegmentation_1.nii",
        "x/sub-01/4_gt_isovox.nii",
        "x/sub-01/sub-01_desc-flames_mask.nii",
        "FLAMeS/sub-01.nii",
        "lesions/sub-01/Segmentation-label.nii",
        "x/sub-01/sub-01_FLAIR.voi",
        "x/sub-01/lesions.seg.nrrd",
        "x/sub-01/sub-01_FLAIR.roi",
        "x/sub-1/ses-2/anat/sub-1_ses-2_label-L_mask.nii",
        "x/sub-001/ses-002/anat/sub-001_ses-002_run-001_label-L_mask.nii",
    ],
)
def test_lesion_masks_as_tools_write_them(tmp_path, caplog, name):
    add(tmp_path, "sub-01_ses-02_run-1_T1w", "sub-01_ses-02_FLAIR")
    mask = put(tmp_path / "derivatives" / name)
    assert [patient.lesion_mask for patient in read_patients(tmp_path, ALL)] == [mask]
    assert not caplog.text


@pytest.mark.parametrize(
    "name",
    [
        "first/sub-1/anat/sub-1_desc-lesionfilled_dseg.nii",
        "x/sub-1/anat/sub-1_desc-lesionFree_mask.nii",
        "x/sub-1/anat/sub-1_T1w_lesion_filled.nii",
        "x/sub-1/anat/sub-1_desc-nolesion_mask.nii",
        "x/sub-1/anat/sub-1_desc-thalamus_roi.nii",
        "x/sub-1/anat/sub-1_hemi-L_roi.nii",
        "x/sub-1/anat/sub-1_label-L_desc-hippocampus_roi.nii",
        "thalamus/sub-1/anat/sub-1_roi.nii",
        "x/sub-1/T1_biascorr_bianca_mask.nii",
        "x/sub-1/anat/sub-1_mask.nii",
        "x/sub-1/anat/sub-1_dseg.nii",
        "x/sub-1/Untitled.nii",
        "x/sub-1/Segmentation.seg.nrrd",
        "samseg/sub-1/seg.mgz",
        "flames/sub-1_FLAIR.nii",
        "x/sub-9/anat/sub-9_label-L_mask.nii",
    ],
)
def test_other_masks_are_named_and_not_taken(tmp_path, caplog, name):
    add(tmp_path, "sub-1_T1w")
    path = put(tmp_path / "derivatives" / name)
    assert [type(scan) for scan in read_patients(tmp_path, ALL)] == [Scan]
    assert caplog.text.count(str(path)) == 1


def test_pipelines_ordinary_files_pass_without_a_word(tmp_path, caplog):
    ordinary = ["dseg", "desc-brain_mask", "label-WM_probseg", "desc-ribbon_mask", "desc-aseg_dseg"]
    add(tmp_path, "sub-1_T1w", "x/sub-1_desc-lesionfilled_T1w", "x/sub-1_label-GM_probseg")
    add(tmp_path, *(f"fmriprep/sub-1_{name}" for name in ordinary))
    for name in ("aseg", "brainmask", "wm.seg", "filled", "ribbon"):
        put(tmp_path / f"derivatives/freesurfer/sub-1/mri/{name}.mgz")
    assert [type(scan) for scan in read_patients(tmp_path, ALL)] == [Scan]
    assert not caplog.text


def test_a_drawn_mask_beats_a_tools_and_a_binary_one_its_other_forms(tmp_path, caplog):
    add(tmp_path, "sub-1_T1w", "sub-1_FLAIR")
    others = [
        add(tmp_path, "lst/sub-1_space-flair_desc-annotated_seg-lst"),
        put(tmp_path / "derivatives/lst/sub-1/lesions.seg.nrrd"),
    ]
    for name in ("lst/sub-1_space-flair_seg-lst", "sub-1_label-L_probseg", "sub-1_label-L_mask"):
        caplog.clear()
        best = add(tmp_path, name)
        assert read_patients(tmp_path, ALL)[0].lesion_mask == best
        assert [caplog.text.count(str(path)) for path in others] == [1] * len(others)
        others.append(best)


@pytest.mark.parametrize(("name", "is_on_flair"), [("lpa_m", True), ("lga_0.3_rm", False)])
def test_lst_says_whether_it_moved_the_flair(tmp_path, name, is_on_flair):
    flair = add(tmp_path, "sub-1_T1w", "sub-1_FLAIR")
    put(flair.with_name(f"ples_{name}{flair.name}"))
    assert read_patients(tmp_path, ALL)[0].mask_drawn_on == (flair if is_on_flair else None)


def test_padding_does_not_merge_what_the_dataset_tells_apart(tmp_path):
    add(tmp_path, "sub-1_ses-1_T1w", "sub-1_ses-01_T1w", "sub-01_ses-1_T1w")
    add(tmp_path, "x/sub-1_ses-1_label-L_mask")
    patients = [scan for scan in read_patients(tmp_path, ALL) if isinstance(scan, Patient)]
    assert [patient.name for patient in patients] == ["sub-1_ses-1"]


def test_a_mask_in_another_subjects_folder_is_refused(tmp_path):
    put(add(tmp_path, "sub-1_T1w").with_name("sub-2_label-L_mask.nii"))
    with pytest.raises(InputError, match="belongs to no T1w scan of sub-1"):
        read_patients(tmp_path, ALL)


def test_what_is_left_out_is_named_once(tmp_path, caplog):
    add(tmp_path, "sub-1_ses-a_T1w", "sub-1_ses-b_T1w", "sub-1_ses-a_label-L_mask", "sub-2_t1w")
    stray = add(tmp_path, "x/sub-1_ses-c_label-L_mask")
    read_patients(tmp_path, ALL)
    named = [message.split("\n  ")[1:] for message in caplog.messages]
    assert named == [[str(tmp_path / "sub-2")], [str(stray)], ["sub-1_ses-b"]]
    assert caplog.messages[-1].startswith("Only 1 of 2 scans have a lesion mask")
    read_donors([tmp_path], ALL)
    assert caplog.messages[-1].endswith("sub-1_ses-b_T1w.nii")
