"""What a NIfTI or MGH header says about its voxels, checked before any of them is loaded."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel import orientations
from nibabel.affines import voxel_sizes
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer.mghformat import MGHError
from nibabel.spatialimages import HeaderDataError

from bids_lesionsim.errors import InputError, is_out_of_memory
from bids_lesionsim.imaging.formats import OTHER_FORMATS, READABLE
from bids_lesionsim.imaging.grid import SCANNER_SPACE, Array, Grid, Storage
from bids_lesionsim.store import require_file

# A cube of 256 mm at 0.4 mm has 262 million.
MAX_VOXELS = 600_000_000

_DAMAGE: tuple[Any, ...] = (
    ImageFileError,
    HeaderDataError,
    MGHError,
    EOFError,
    OSError,
    KeyError,
    OverflowError,
    TypeError,
    ValueError,
    zlib.error,
    isal_zlib.error,
)
_REPAIR = "Convert the scan again, or copy the right form over the other with `fslorient`."


@dataclass(frozen=True, eq=False)
class Header:
    """`order` turns the file's axes into `grid`'s. `proxy` says how the voxels are stored.

    `qform` is set if the file has one that disagrees with its sform, which is the one used.
    """

    grid: Grid
    order: Array
    proxy: Any
    qform: Array | None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file makes the libraries raise into a message that names it."""
    try:
        yield
    except _DAMAGE as error:
        if is_out_of_memory(error):
            raise
        cause = " ".join(str(error).split())
        raise InputError(
            f"{path} is truncated, damaged or not an image ({cause}). Copy or convert it again."
        ) from error


def open_content(path: Path) -> IO[bytes]:
    """An image file's bytes, unpacked."""
    opener = igzip.open if path.suffix.lower() in (".gz", ".mgz", ".voi") else open
    return opener(path, "rb")


def read_header(path: Path) -> Header:
    require_file(path)
    _require_readable_format(path)
    with reading(path):
        image = _load(path)
        if not isinstance(image, nib.Nifti1Image | nib.MGHImage):
            raise InputError(f"{path} holds surface data (CIFTI). Give a volume.")
        shape = _spatial_shape(path, image)
        storage, qform = _placement(path, image)
    order = orientations.io_orientation(storage.affine)
    x, y, z = (shape[axis] for axis in np.argsort(order[:, 0]))
    affine = storage.affine @ orientations.inv_ornt_aff(order, shape)
    return Header(Grid((x, y, z), affine, storage), order, image.dataobj, qform)


def _require_readable_format(path: Path) -> None:
    name = path.name.lower()
    if name.endswith(READABLE):
        return
    for endings, (format_name, converter) in OTHER_FORMATS.items():
        if name.endswith(endings):
            raise InputError(
                f"{path} is {format_name}, which is not supported. "
                f"Convert it to .nii.gz with {converter}."
            )
    raise InputError(f"{path} is not .nii, .nii.gz or .mgz. Convert it to one of them.")


def _load(path: Path) -> Any:
    if path.suffix.lower() != ".voi":
        return nib.load(path)
    with open_content(path) as file:
        return nib.Nifti1Image.from_stream(file)  # type: ignore[arg-type]


def _spatial_shape(path: Path, image: Any) -> list[int]:
    shape = [int(size) for size in image.shape]
    size = " x ".join(map(str, shape))
    if len(shape) < 3 or min(shape) < 1:
        raise InputError(f"{path} has {size} voxels, and is no 3D volume. Give the whole scan.")
    if math.prod(shape[3:]) > 1:
        raise InputError(f"{path} is a time series or a stack of volumes ({size}). Give one.")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{path} declares {size} voxels, and the limit is {MAX_VOXELS:,}. Crop or resample it."
        )
    if image.get_data_dtype().kind not in "uif":
        raise InputError(f"{path} holds colours or complex numbers. Give the magnitude image.")
    return shape[:3]


def _placement(path: Path, image: Any) -> tuple[Storage, Array | None]:
    """The sform, or else the qform; and a qform that was overruled."""
    if isinstance(image, nib.MGHImage):
        forms = [(image.affine, SCANNER_SPACE)]
    else:
        forms = [image.header.get_sform(coded=True), image.header.get_qform(coded=True)]
    usable = [Storage(_in_mm(form), int(code)) for form, code in forms if code and _spans(form)]
    if not usable:
        raise InputError(
            f"{path} has neither a qform nor an sform, so its left cannot be told from its right. "
            "Convert the scan again, or set its orientation with `fslorient`."
        )
    used, other = usable[0].affine, usable[-1].affine
    if np.linalg.det(used) * np.linalg.det(other) < 0:
        raise InputError(f"{path}: its qform and sform disagree on which side is left. {_REPAIR}")
    if not np.allclose(voxel_sizes(used), voxel_sizes(other), rtol=0.01):
        raise InputError(f"{path}: its qform and sform disagree on the voxel size. {_REPAIR}")
    return usable[0], None if np.allclose(used, other, atol=1e-3) else other


def _spans(affine: Array) -> bool:
    return bool(np.isfinite(affine).all()) and np.linalg.cond(affine[:3, :3]) < 1e3


def _in_mm(affine: Array) -> Array:
    """Undo metres and microns. The size tells them better than the header's field of units."""
    finest = voxel_sizes(affine).min()
    scale = 1000.0 if finest < 0.01 else 0.001 if finest > 100 else 1.0
    return np.diag([scale, scale, scale, 1.0]) @ affine
