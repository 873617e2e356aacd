"""One real scan saved in every header form: are its volumes and its grafted lesions the same?

Exits 1 if a structure's `fusion` volume is over 1% off, or the lesions over 1 mm on average.
A form that loads to the very same voxels and grid gives the same results, and is not run again.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from benchmarks.harness import labelled_scans, new_parser, temporary_workspace
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, volumes_mm3
from bids_lesionsim.imaging.grid import Array, map_points
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.inputs.reading import read_donors, read_hosts
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.scans import Host
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.simulation.dictionary import CENTRE_COLUMNS, build_dictionary
from bids_lesionsim.simulation.graft import graft, place_lesions
from bids_lesionsim.simulation.preparation import prepare_scan

_MOST_VOLUME_PCT = 1.0
_MOST_SHIFT_MM = 1.0

# These move the whole head in the world, so its lesions must move with it.
MOVES = {
    "oblique": nib.affines.from_matvec(Rotation.from_euler("xyz", (0.3, -0.1, 0.2)).as_matrix()),
    "sheared": nib.affines.from_matvec(np.array([[1, 0, 0], [0, 1, 0.1], [0, 0, 1]])),
    "far-origin": nib.affines.from_matvec(np.eye(3), (300.3, -450.7, 120.1)),
}


def forms(data: Array, affine: Array) -> Iterator[tuple[str, Any]]:
    """File names and images. `data` holds whole numbers of 16 bits, and is 0 outside the brain."""
    for axes, flips in product(permutations(range(3)), product((1, -1), repeat=3)):
        image = nib.Nifti1Image(data, affine).as_reoriented(np.column_stack([axes, flips]))
        yield f"{''.join(nib.aff2axcodes(image.affine))}.nii", image
    for dtype in ("uint16", "int32", "float32", "float64"):
        yield f"{dtype}.nii", nib.Nifti1Image(data, affine, dtype=dtype)
    yield "big-endian.nii", nib.Nifti1Image(data, affine, nib.Nifti1Header(endianness=">"))
    yield "gzip.nii.gz", nib.Nifti1Image(data, affine)
    yield "nifti2.nii", nib.Nifti2Image(data, affine)
    yield "freesurfer.mgz", nib.MGHImage(data, affine)
    yield "fourth-axis.nii", nib.Nifti1Image(data[..., None], affine)
    yield "nan.nii", nib.Nifti1Image(np.where(data, data, np.nan), affine)
    yield "negative.nii", nib.Nifti1Image(np.where(data, data, -10).astype("i2"), affine)
    for name, slope, intercept in (("scaled", 0.5, 100), ("rescaled", 0.37, 0)):
        stored = (data - intercept) * 2
        image = nib.Nifti1Image(stored, affine)
        image.header.set_slope_inter(slope, intercept)
        yield f"{name}.nii", image
    for name, sform_code, qform in (
        ("qform-only", 0, affine),
        ("qform-differs", 2, MOVES["oblique"] @ affine),
    ):
        header = nib.Nifti1Image(data, affine).header
        header.set_sform(affine, sform_code)
        header.set_qform(qform, 1)
        yield f"{name}.nii", nib.Nifti1Image(data, None, header)
    for name, move in MOVES.items():
        yield f"{name}.nii", nib.Nifti1Image(data, move @ affine)


def main() -> int:
    parser = new_parser(__doc__)
    parser.add_argument("--host", default="1004")
    parser.add_argument("--donor", default="lj26")
    args = parser.parse_args()
    selection = Selection(participants=(args.host,), donors=(args.donor,))
    host = read_hosts(args.data / "healthy", selection)[0]
    donor = replace(read_donors([args.data / "ms"], selection)[0], contrasts={})
    atlases, settings = labelled_scans(args.data / "atlases"), Settings()
    clean = read_image(host.t1w)

    with temporary_workspace(args.nprocs) as workspace:
        dictionary = build_dictionary(donor, settings, workspace)

        def results(scan: Host) -> tuple[Array, pd.DataFrame]:
            labels = Fusion().segment(read_image(scan.t1w), atlases, workspace)
            prepared = prepare_scan(scan, settings, workspace)
            table = graft(place_lesions(prepared, dictionary, settings, workspace), settings).table
            placed = table[table["status"] == "placed"].set_index("lesion")
            return volumes_mm3(labels), placed[CENTRE_COLUMNS]

        clean_mm3, centres = results(host)
        identical, failed = [], False
        print("form\ttotal_pct\tworst_pct\tworst\tlesions\tmean_shift_mm\tmax_shift_mm")
        for name, source in forms(clean.data.astype(np.int16), clean.grid.affine):
            path = workspace.scratch / name
            nib.save(source, path)
            image = read_image(path)
            if np.array_equal(image.data, clean.data) and np.array_equal(
                image.grid.affine, clean.grid.affine
            ):
                identical.append(name)
            else:
                its_volumes_mm3, its_centres = results(replace(host, t1w=path))
                errors_pct = 100 * np.abs(its_volumes_mm3 / clean_mm3 - 1)
                both = centres.index.intersection(its_centres.index)
                expected_mm = map_points(MOVES.get(path.stem, np.eye(4)), centres.loc[both])
                shifts_mm = np.linalg.norm(its_centres.loc[both] - expected_mm, axis=1)
                print(
                    f"{name}\t{100 * (its_volumes_mm3.sum() / clean_mm3.sum() - 1):+.2f}",
                    f"{errors_pct.max():.2f}\t{PAPER_STRUCTURES[errors_pct.argmax()].abbreviation}",
                    f"{len(both)}/{len(centres.index.union(its_centres.index))}",
                    f"{shifts_mm.mean():.2f}\t{shifts_mm.max():.2f}",
                    sep="\t",
                    flush=True,
                )
                failed |= errors_pct.max() > _MOST_VOLUME_PCT or shifts_mm.mean() > _MOST_SHIFT_MM
            path.unlink()
    print(f"{len(identical)} forms load to bit-identical voxels and grid, and were not run again:")
    print(*identical)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
