"""How far `fusion` agrees with the aseg of a real FreeSurfer run, in Dice and in volume."""

import pandas as pd

from benchmarks.harness import available, labelled_scans, new_parser, temporary_workspace
from bids_lesionsim.analysis.metrics import score
from bids_lesionsim.anatomy.structures import volumes_mm3
from bids_lesionsim.imaging.io import read_image, read_labels
from bids_lesionsim.segmenters.fusion import Fusion


def main() -> None:
    args = new_parser(__doc__).parse_args()
    mri = args.data / "recon-all" / "mri"
    if not available("the comparison with FreeSurfer", mri / "orig.mgz", mri / "aseg.mgz"):
        return
    atlases, aseg = labelled_scans(args.data / "atlases"), read_labels(mri / "aseg.mgz")
    with temporary_workspace(args.nprocs) as workspace:
        labels = Fusion().segment(read_image(mri / "orig.mgz"), atlases, workspace)
    table = pd.DataFrame(score(labels, None, aseg, None)).set_index("structure")[["dice"]]
    table["volume_difference_pct"] = 100 * (volumes_mm3(labels) / volumes_mm3(aseg) - 1)
    table.loc["Mean absolute"] = table.abs().mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
