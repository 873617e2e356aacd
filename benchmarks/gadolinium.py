"""How far `fusion`'s volumes differ between a patient's plain and enhanced scans of one exam."""

import numpy as np
import pandas as pd

from benchmarks.harness import available, labelled_scans, new_parser, temporary_workspace
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, PAPER_STRUCTURES, volumes_mm3
from bids_lesionsim.imaging.io import read_image, read_mask
from bids_lesionsim.segmenters.apply import apply_method
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.segmenters.methods import parse_method


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--patients", nargs="+", default=["lj07", "lj19"])
    parser.add_argument("--methods", nargs="+", default=["fusion", "fusion+mask", "fusion+fill"])
    args = parser.parse_args()
    if not available("every patient", args.data / "contrasts"):
        return
    atlases, columns = labelled_scans(args.data / "atlases"), {}
    with temporary_workspace(args.nprocs) as workspace:
        for patient in args.patients:
            stem = f"sub-{patient}/anat/sub-{patient}"
            plain = read_image(args.data / f"ms/{stem}_T1w.nii.gz")
            enhanced = read_image(args.data / f"contrasts/{patient}_ce-gad_T1w.nii.gz")
            lesions = read_mask(args.data / f"ms/derivatives/manual/{stem}_label-L_mask.nii.gz")
            for method in map(parse_method, args.methods):
                before, after = (
                    apply_method(
                        method,
                        Fusion(),
                        t1w,
                        atlases,
                        workspace,
                        lesions=lesions if method.remedy else None,
                        structures=ALL_STRUCTURES,
                    ).require()
                    for t1w in (plain, enhanced)
                )
                ratios = volumes_mm3(after, ALL_STRUCTURES) / volumes_mm3(before, ALL_STRUCTURES)
                columns[patient, method.name] = 100 * np.log(ratios)
    table = pd.DataFrame(columns, index=[structure.name for structure in ALL_STRUCTURES])
    table.loc["Mean absolute, 15"] = table.loc[[s.name for s in PAPER_STRUCTURES]].abs().mean()
    table.loc["Mean absolute, thalami"] = table.filter(like="Thalamus", axis=0).abs().mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
