import gzip
from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bids_lesionsim.errors import InputError, MissingInputError
from bids_lesionsim.imaging.header import read_header
from bids_lesionsim.imaging.io import read_image, read_labels, write_volume

DATA = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6)
AFFINE = nib.affines.from_matvec(np.diag([1.0, 2.0, 3.0]), [-10, 20, -30])
ORDERS = [
    np.column_stack([axes, flips])
    for axes in permutations(range(3))
    for flips in product((1, -1), repeat=3)
]


@pytest.fixture
def saved(tmp_path):
    def save(image, name="scan.nii.gz"):
        if isinstance(image, np.ndarray):
            image = nib.Nifti1Image(image, AFFINE, dtype=image.dtype)
        nib.save(image, tmp_path / name)
        return tmp_path / name

    return save


def with_forms(sform, qform):
    image = nib.Nifti1Image(DATA, None)
    image.set_qform(qform, 0 if qform is None else 1)
    image.header.set_sform(sform, 0 if sform is None else 2)
    return nib.Nifti1Image(DATA, None, image.header)


def assert_clean(path):
    image = read_image(path)
    np.testing.assert_allclose(image.data, DATA, atol=1e-4)
    np.testing.assert_allclose(image.grid.affine, AFFINE, atol=1e-4)


def test_all_48_axis_orders_read_alike_and_are_written_back_as_they_were(saved, tmp_path):
    for order in ORDERS:
        source = nib.Nifti1Image(DATA, AFFINE).as_reoriented(order)
        path = saved(source, "in.nii")
        assert_clean(path)
        write_volume(tmp_path / "out.nii", read_image(path))
        written = nib.load(tmp_path / "out.nii")
        np.testing.assert_array_equal(written.dataobj, source.dataobj)
        np.testing.assert_allclose(written.get_sform(), source.affine)
        np.testing.assert_allclose(written.get_qform(), source.affine, atol=1e-2)


@given(
    order=st.sampled_from(ORDERS),
    angles=st.tuples(*[st.floats(-180, 180)] * 3),
    spacing=st.tuples(*[st.floats(0.3, 6)] * 3),
    shear=st.floats(-0.3, 0.3),
    origin=st.tuples(*[st.floats(-500, 500)] * 3),
)
def test_every_voxel_keeps_its_place_in_the_world(
    tmp_path_factory, order, angles, spacing, shear, origin
):
    matrix = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    matrix = matrix @ [[1, shear, 0], [0, 1, 0], [0, 0, 1]] @ np.diag(spacing)
    affine = nib.affines.from_matvec(matrix, origin)
    source = nib.Nifti1Image(DATA, affine).as_reoriented(order)
    path = tmp_path_factory.mktemp("scan") / "scan.nii"
    nib.save(source, path)

    image = read_image(path)
    by_value = np.argsort(image.data, axis=None)
    found = image.grid.to_world(np.column_stack(np.unravel_index(by_value, image.grid.shape)))
    expected = nib.affines.apply_affine(affine, np.argwhere(DATA >= 0))
    np.testing.assert_allclose(found, expected, atol=1e-2)
    assert image.grid.voxel_mm3 == pytest.approx(np.prod(spacing), rel=1e-4)

    write_volume(path, image)
    np.testing.assert_array_equal(nib.load(path).dataobj, source.dataobj)
    np.testing.assert_allclose(nib.load(path).affine, source.affine, atol=1e-3)
    assert read_image(path).grid.matches(image.grid)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u4", "i8", "f4", "f8", ">i2", ">f4"])
def test_data_types_and_byte_orders(saved, dtype):
    header = nib.Nifti1Header(endianness=np.dtype(dtype).byteorder.replace("|", "="))
    header.set_data_dtype(dtype)
    assert_clean(saved(nib.Nifti1Image(DATA.astype(dtype), AFFINE, header)))


def test_other_containers(saved):
    assert_clean(saved(nib.Nifti2Image(DATA, AFFINE)))
    assert_clean(saved(nib.MGHImage(DATA, AFFINE), "scan.mgz"))
    assert_clean(saved(DATA[..., None, None], "sçan 1.5T.nii"))


def test_scale_factors(saved):
    image = nib.Nifti1Image((DATA - 7) * 2, AFFINE)
    image.header.set_slope_inter(0.5, 7)
    assert_clean(saved(image))


def test_what_is_not_finite_becomes_zero_and_negatives_stay(saved):
    data = DATA.astype(np.float64)
    data[0, 0, :5] = np.nan, np.inf, -np.inf, -3, 1e300
    assert read_image(saved(data)).data[0, 0, :5].tolist() == [0, 0, 0, -3, 0]


@pytest.mark.parametrize(
    ("sform", "qform"),
    [
        (AFFINE, None),
        (None, AFFINE),
        (AFFINE, np.diag([1.0, 2, 3, 1])),
        (np.diag([0.0, 0, 0, 1]), AFFINE),
        (np.diag([0.001, 0.001, 0.001, 1]) @ AFFINE, None),
    ],
    ids=["sform", "qform", "the sform wins", "blank sform", "metres"],
)
def test_the_usable_form_places_the_scan(saved, sform, qform):
    assert_clean(saved(with_forms(sform, qform)))


@pytest.mark.parametrize(
    ("sform", "qform", "cause"),
    [
        (None, None, "neither a qform nor an sform"),
        (AFFINE, np.diag([-1.0, 2, 3, 1]), "which side is left"),
        (AFFINE, np.eye(4), "voxel size"),
    ],
)
def test_ambiguous_geometry_is_refused(saved, sform, qform, cause):
    with pytest.raises(InputError, match=cause):
        read_image(saved(with_forms(sform, qform)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.stack([DATA, DATA], axis=-1), "time series"),
        (DATA[0], "no 3D volume"),
        (DATA.astype(np.complex64), "complex"),
    ],
)
def test_what_is_no_volume_is_refused(saved, data, cause):
    with pytest.raises(InputError, match=cause):
        read_image(saved(data))


def test_a_huge_header_is_refused_before_its_voxels_are_missed(tmp_path):
    header = nib.Nifti1Image(DATA, AFFINE).header
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="declares 2000 x 2000 x 2000 voxels"):
        read_header(tmp_path / "huge.nii")


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz", "scan.mgz"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.98])
def test_truncated_files_are_named(saved, name, share):
    path = saved(np.random.default_rng(0).random((20, 20, 20), np.float32), name)
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        read_image(path)


def test_a_changed_byte_fails_the_checksum(saved):
    path = saved(np.ones((40, 40, 40), np.float32))
    content = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), compresslevel=0))
    content[-100] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


@given(changes=st.dictionaries(st.integers(0, 347), st.integers(0, 255), min_size=8, max_size=30))
@pytest.mark.filterwarnings("ignore")
def test_a_scrambled_header_gives_an_image_or_our_error(tmp_path_factory, changes):
    content = bytearray(nib.Nifti1Image(DATA, AFFINE).to_bytes())
    for position, value in changes.items():
        content[position] = value
    path = tmp_path_factory.mktemp("scan") / "scan.nii"
    path.write_bytes(content)
    try:
        assert np.isfinite(read_image(path).data).all()
    except InputError as error:
        assert str(path) in str(error)


def test_absent_files(tmp_path):
    with pytest.raises(MissingInputError, match="Check the path"):
        read_image(tmp_path / "scan.nii")
    (tmp_path / "scan.nii").symlink_to(".git/annex/objects/absent")
    with pytest.raises(MissingInputError, match="datalad get"):
        read_image(tmp_path / "scan.nii")


@pytest.mark.parametrize("name", ["scan.voi", "SCAN.VOI", "SCAN.NII.GZ"])
def test_gzipped_nifti_by_another_name(saved, tmp_path, name):
    assert_clean(saved(DATA).rename(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "format_name"),
    [
        ("a.seg.nrrd", "NRRD"),
        ("a.mnc", "MINC"),
        ("a.MNC.gz", "MINC"),
        ("a.mha", "MetaImage"),
        ("a.hdr", "Analyze"),
        ("a.dcm", "DICOM"),
        ("a.PAR", "PAR/REC"),
        ("a+orig.HEAD", "AFNI"),
        ("a.roi", "Jim"),
        ("a.nii.bz2", "gzip"),
        ("a.png", "not .nii"),
        ("IM0001", "not .nii"),
    ],
)
def test_other_formats_are_named_as_such(tmp_path, name, format_name):
    (tmp_path / name).write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(600))
    with pytest.raises(InputError, match=rf"{format_name}.*Convert it"):
        read_image(tmp_path / name)


def test_labels_are_rounded_then_mapped(saved):
    data = np.array([0.998, 59.97, 2035, -1, 7, 1e30], np.float32).reshape(1, 1, 6)
    assert read_labels(saved(data), {1: 5, 60: 10}).data.ravel().tolist() == [5, 10, 0, 0, 0, 0]


def test_labels_that_would_be_misread_are_refused(saved):
    with pytest.raises(InputError, match="beyond 0 to 65535"):
        read_labels(saved(DATA + np.int32(65500)))
    with pytest.raises(InputError, match="interpolated"):
        read_labels(saved(DATA / 2))


def test_outputs_keep_the_space_and_none_of_the_text(saved, tmp_path):
    source = nib.Nifti1Image(DATA, AFFINE)
    source.set_sform(AFFINE, "mni")
    for field in ("descrip", "aux_file", "intent_name", "db_name"):
        source.header[field] = "Jane Doe"
    source.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"Jane Doe"))
    image = read_image(saved(source))
    for name in ("a.nii.gz", "b.nii.gz"):
        write_volume(tmp_path / name, image)
    assert (tmp_path / "a.nii.gz").read_bytes() == (tmp_path / "b.nii.gz").read_bytes()
    assert b"Jane" not in gzip.decompress((tmp_path / "a.nii.gz").read_bytes())
    header = nib.load(tmp_path / "a.nii.gz").header
    assert (header["sform_code"], header["qform_code"]) == (4, 4)


def test_a_sheared_output_has_no_qform_to_contradict_it(saved):
    sheared = AFFINE.copy()
    sheared[0, 1] = 0.4
    path = saved(nib.Nifti1Image(DATA, sheared))
    write_volume(path, read_image(path))
    assert nib.load(path).header["qform_code"] == 0
    np.testing.assert_allclose(nib.load(path).affine, sheared, atol=1e-6)
