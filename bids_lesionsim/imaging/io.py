"""Reads and writes volumes. In memory, axes are always nearest to R, A, S."""

import gzip
import math
from collections.abc import Mapping
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import orientations

from bids_lesionsim import store
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import SCANNER_SPACE, Array, Box, Grid, Storage
from bids_lesionsim.imaging.header import open_content, read_header, reading
from bids_lesionsim.imaging.mask_values import marked_voxels
from bids_lesionsim.imaging.volume import LARGEST_LABEL, Image, Labels, Mask, Volume

_RAS = orientations.axcodes2ornt("RAS")
# Whole numbers that were scaled into 8 bits come back up to about 0.4 off.
_LABEL_TOLERANCE = 0.45
_LARGEST = np.finfo(np.float32).max
_TRAILER_BYTES = 1 << 20


def read_voxels(path: Path) -> tuple[Array, Grid]:
    """A file's scaled values, in their own type and with 0 for NaN and infinity; and its grid.

    The array is a view in the file's memory order, and may be read-only.
    """
    header = read_header(path)
    proxy = header.proxy
    shape = [int(size) for size in proxy.shape[:3]]
    with reading(path), open_content(path) as file:
        file.seek(proxy.offset)
        content = file.read(math.prod(shape) * proxy.dtype.itemsize)
        file.read(_TRAILER_BYTES)  # gzip tests its checksum only at the end
        data = np.ndarray(shape, proxy.dtype, content, order="F")
    data = data.astype(data.dtype.newbyteorder("="), copy=False)
    if (proxy.slope, proxy.inter) != (1, 0):
        data = data * np.float64(proxy.slope)
        data += proxy.inter
    if data.dtype.kind == "f" and not -_LARGEST <= data.min() <= data.max() <= _LARGEST:
        data = np.where(np.abs(data) <= _LARGEST, data, 0)
    return orientations.apply_orientation(data, header.order), header.grid


def read_image(path: Path) -> Image:
    data, box, grid = _read_occupied(path)
    return Image(data, grid.crop(box)).uncrop(box, grid)


def read_mask(path: Path) -> Mask:
    """Binary, in classes, numbered (each lesion its own value) or probabilistic (cut at half).

    A skull-stripped scan serves as the mask of its brain.
    """
    return read_mask_and_rule(path)[0]


def read_mask_and_rule(path: Path) -> tuple[Mask, str]:
    """A mask, and a phrase that says which of the file's values it holds."""
    data, box, grid = _read_occupied(path)
    marked, rule = marked_voxels(data, grid, path)
    return Mask(marked, grid.crop(box)).uncrop(box, grid), rule


def read_labels(path: Path, scheme: Mapping[int, int] | None = None) -> Labels:
    """`scheme` maps the file's values to ours, and drops the rest. Without it they stay."""
    data, box, grid = _read_occupied(path)
    if data.dtype.kind == "f":
        whole = np.rint(data)
        if np.abs(data - whole).max() > _LABEL_TOLERANCE:
            raise InputError(
                f"{path} holds fractions, so it is no label image or was interpolated. "
                "Resample labels by nearest neighbour."
            )
        data = whole.clip(-1, 2**30)
    if scheme is not None:
        data = _relabel(data, scheme)
    elif data.min() < 0 or data.max() > LARGEST_LABEL:
        raise InputError(f"{path} has labels beyond 0 to {LARGEST_LABEL}. Name its label scheme.")
    return Labels(data, grid.crop(box)).uncrop(box, grid)


def write_volume(path: Path, volume: Volume) -> None:
    """Write `.nii` or `.nii.gz` atomically, in the axis order of the grid's source file.

    The header is new, so no text of the source's reaches it; equal volumes give equal bytes.
    """
    storage = volume.grid.storage or Storage(volume.grid.affine, SCANNER_SPACE)
    data = volume.data
    if isinstance(volume, Mask | Labels) and data.max() <= 255:
        data = data.astype(np.uint8)
    if volume.grid.storage:
        order = orientations.ornt_transform(_RAS, orientations.io_orientation(storage.affine))
        data = orientations.apply_orientation(data, order)
    image = nib.Nifti1Image(data, storage.affine)
    image.set_qform(storage.affine, storage.space_code)
    image.set_sform(storage.affine, storage.space_code)
    if not np.allclose(image.get_qform(), storage.affine, atol=1e-2):
        image.header["qform_code"] = 0  # a qform cannot hold a shear
    image.header.set_xyzt_units("mm")
    content = image.to_bytes()
    # Not isal, which is quicker but packs the same bytes differently from one call to the next.
    store.write_bytes(path, gzip.compress(content, 1, mtime=0) if path.suffix == ".gz" else content)


def _read_occupied(path: Path) -> tuple[Array, Box, Grid]:
    """The box around a file's non-zero voxels: reordering all of them costs more than reading."""
    data, grid = read_voxels(path)
    box = [slice(None)] * 3
    # The file's slowest axis first, so that each pass reads memory in order, and less of it.
    for axis in np.argsort(np.abs(data.strides))[::-1]:
        others = tuple(other for other in range(3) if other != axis)
        used = np.flatnonzero((data[tuple(box)] != 0).any(axis=others)).tolist() or [0]
        box[axis] = slice(used[0], used[-1] + 1)
    x, y, z = box
    return data[x, y, z], (x, y, z), grid


def _relabel(data: Array, scheme: Mapping[int, int]) -> Array:
    table = np.zeros(max(scheme) + 2, Labels.dtype)
    table[list(scheme)] = list(scheme.values())
    # Slice by slice, as `take` widens its indices to 64 bits.
    return np.stack([table.take(plane.astype(np.intp), mode="clip") for plane in data])
