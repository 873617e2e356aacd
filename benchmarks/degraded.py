"""How many Dice points `fusion` loses on degraded scans; exits 1 if a mean loss is over 2."""

import sys
from collections.abc import Callable

import numpy as np

from benchmarks.harness import labelled_scans, mean_dice, new_parser, temporary_workspace
from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.augmentation.scanner import biased, noisy, respaced, tilted
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.segmenters.fusion import Fusion

_MOST_LOSS = 2.0
_TILT_DEG = (30, 0, 0)


def _gamma(power: float) -> Callable[[Image, Array], Image]:
    return lambda t1w, _: t1w.with_data(np.maximum(t1w.data, 0) ** power)


def _black_fluid(t1w: Image, brain: Array) -> Image:
    """The contrast of the Ljubljana patients' scans: fluid near 0, and grey close to white."""
    tones = t1w.data / np.percentile(t1w.data[brain], 85)
    curve = (0, 0.25, 0.4, 0.62, 0.75, 1, 1.5), (0.01, 0.05, 0.2, 0.66, 0.86, 1, 1.15)
    return t1w.with_data(np.interp(tones, *curve) * brain)


DEGRADATIONS: dict[str, Callable[[Image, Array], Image]] = {
    "slices": lambda t1w, _: respaced(t1w, (1, 1, 1.5)),
    "bias": lambda t1w, brain: biased(t1w, brain, 0.3),
    "noise": lambda t1w, brain: t1w.with_data(noisy(t1w, brain, 0.03).data * (t1w.data != 0)),
    "tilt": lambda t1w, _: tilted(t1w, _TILT_DEG),
    "gamma0.7": _gamma(0.7),
    "gamma1.4": _gamma(1.4),
    "black-fluid": _black_fluid,
}


def main() -> int:
    parser = new_parser(__doc__)
    parser.add_argument("--dataset", choices=("healthy", "atlases"), default="healthy")
    parser.add_argument("--scans", nargs="+", default=[""], help="parts of their names")
    parser.add_argument("--only", nargs="+", choices=DEGRADATIONS, default=list(DEGRADATIONS))
    args = parser.parse_args()
    atlases = labelled_scans(args.data / "atlases")
    scans = labelled_scans(args.data / args.dataset)
    if not (scans := [scan for scan in scans if any(part in scan.name for part in args.scans)]):
        parser.error("no scan has such a name")

    fusion, losses = Fusion(), []
    print("scan", "clean_dice", *args.only, sep="\t")
    with temporary_workspace(args.nprocs) as workspace:
        for scan in scans:
            t1w, others = read_image(scan.t1w), atlases_of_others(scan, atlases)
            brain, truth = find_brain(t1w).data, read_structures(scan.labels, t1w.grid)
            clean = mean_dice(fusion.segment(t1w, others, workspace), truth)
            row = []
            for name in args.only:
                labels = fusion.segment(DEGRADATIONS[name](t1w, brain), others, workspace)
                # The labels are compared where they were made, so that only one side is resampled.
                moved = tilted(truth, _TILT_DEG) if name == "tilt" else truth
                row.append(clean - mean_dice(labels, resample(moved, labels.grid)))
            losses.append(row)
            print(scan.name, *(f"{value:.2f}" for value in (clean, *row)), sep="\t", flush=True)
    means = np.mean(losses, axis=0)
    print("mean loss", "", *(f"{loss:.2f}" for loss in means), sep="\t")
    return int(means.max() > _MOST_LOSS)


if __name__ == "__main__":
    sys.exit(main())
