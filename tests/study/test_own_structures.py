"""A study of structures beyond the paper's 15."""

import shutil

import nibabel as nib
import pytest

from bids_lesionsim import SegmenterOptions, Selection, Study, read_results, run_participant
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, PAPER_STRUCTURES, sums_of
from bids_lesionsim.errors import InputError
from bids_lesionsim.inputs.structure_table import chosen_structures
from bids_lesionsim.tsv import read_rows
from tests.studies import group, participant, table
from tests.support import SHARED, needs_real_scans

CORTEX = (
    "name\tlabels\nLeft-Cortex\t3, 1000-1035\nRight-Cortex\t42 2000–2035\nWM\t2;41;77;251-255\n"
)
HEALTHY = ("--participant-label", "h1", "--donor-label", "p2", "--controls", "none")


@pytest.fixture
def cortex(tmp_path):
    (tmp_path / "cortex.tsv").write_text(CORTEX)
    return tmp_path / "cortex.tsv"


def test_a_table_adds_structures_with_their_sides_and_sums(cortex):
    *paper, left, right, white = structures = chosen_structures(cortex)
    assert tuple(paper) == PAPER_STRUCTURES
    assert (left.values[:2], left.side, left.partner) == ((3, 1000), "left", right.name)
    assert (len(right.values), white.side, len(white.values)) == (37, None, 8)
    assert "Cortex" in [total.name for total in sums_of(structures)]


def test_sides_are_read_however_they_are_written(cortex):
    cortex.write_text("name\tlabels\nctx-lh-insula\t1035\nctx-rh-insula\t2035\nleft WM\t2\n")
    sides = [(each.side, each.partner) for each in chosen_structures(cortex)[15:]]
    assert sides == [("left", "ctx-rh-insula"), ("right", "ctx-lh-insula"), ("left", None)]


def test_a_dseg_table_will_do(cortex):
    rows = "".join(f"{each.value}\t{each.name}\n" for each in ALL_STRUCTURES)
    cortex.write_text(f"index\tname\n0\tUnknown\n{rows}")
    assert chosen_structures(cortex) == chosen_structures("all")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("X\t3.42", "whole numbers"),
        ("X\t1,000", "whole numbers"),
        ("X\t10,001,035", "spreadsheets"),
        ("X\t70000", "whole numbers"),
        ("X\t", "needs a `name` and its `labels`"),
        ("Left-Thalamus\t9", "another name"),
        ("Thalamus\t10 49", "name of a sum"),
        ("", "lists no structure"),
    ],
)
def test_a_faulty_table_is_refused_by_name(cortex, row, cause):
    cortex.write_text(f"name\tlabels\n{row}\n")
    with pytest.raises(InputError, match=rf"cortex\.tsv.*{cause}"):
        chosen_structures(cortex)


def test_what_a_method_does_not_label_is_not_a_failure(small_data, cortex, tmp_path, capsys):
    out, plain = tmp_path / "out", (*HEALTHY, "--methods", "fusion")
    assert participant(small_data, out, *plain, "--structures", cortex) == 0
    assert group(small_data, out) == 0
    metrics = table(out, "metrics")
    assert set(metrics.status) == {"ok"}
    assert set(metrics.structure[metrics.volume_mm3.isna()]) == {
        "Left-Cortex",
        "Right-Cortex",
        "WM",
    }
    assert {"index": "1035", "name": "Left-Cortex"}.items() <= next(
        row for row in read_rows(out / "dseg.tsv") if row["index"] == "1035"
    ).items()
    assert participant(small_data, out, *plain) == 64
    assert "structures: Left-Cortex was" in capsys.readouterr().err


@needs_real_scans("recon-all")
def test_a_real_aparc_aseg_is_scored_as_freesurfer_counts_it(cortex, tmp_path):
    anat, mri = tmp_path / "healthy/sub-01/anat", SHARED / "recon-all/mri"
    anat.mkdir(parents=True)
    head = nib.load(mri / "orig.mgz")
    nib.save(nib.Nifti1Image(head.dataobj, head.affine), anat / "sub-01_T1w.nii")
    shutil.copy(mri / "aparc+aseg.mgz", tmp_path)
    (tmp_path / "fs.toml").write_text(
        'name = "fs"\ncommand = ["cp", "{here}/aparc+aseg.mgz", "{folder}/out.mgz"]\n'
        'output = "out.mgz"\nlabels = "freesurfer"\n'
    )
    study = Study(
        tmp_path / "healthy",
        methods=(),
        structures=cortex,
        selection=Selection(validate=False),
        segmenter_options=SegmenterOptions(definitions=tmp_path / "fs.toml"),
    )
    run_participant(study, tmp_path / "out")
    volumes = read_results(tmp_path / "out").metrics.set_index("structure").volume_mm3
    labels = nib.load(mri / "aparc+aseg.mgz").get_fdata()
    assert volumes["Left-Cortex"] == pytest.approx(
        ((labels >= 1000) & (labels <= 1035)).sum(), 1e-4
    )
    assert volumes["Left-Caudate"] == pytest.approx((labels == 11).sum(), 1e-4)
    assert volumes["WM"] > 300_000
