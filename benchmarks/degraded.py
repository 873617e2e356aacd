"""What other contrasts, thick slices and other faults do to `fusion`'s volumes and Dice.

The curves are smooth and the slices are true slabs, unlike those that the corrector trains on.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.harness import (
    by_subject,
    labelled_scans,
    mean_dice,
    new_parser,
    temporary_workspace,
)
from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.anatomy.structures import volumes_mm3
from bids_lesionsim.augmentation.scanner import biased, noisy, tilted
from bids_lesionsim.imaging.grid import Array, Grid
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.segmenters.fusion import Fusion

Degradation = Callable[[Image, Array], Image]

_TILT_DEG = (30, 0, 0)


def _with_noise(t1w: Image, brain: Array, share: float) -> Image:
    return t1w.with_data(noisy(t1w, brain, share).data * brain)


def _through(curve: Callable[[Array], Array]) -> Degradation:
    """`curve` takes intensities where white matter is 1. Noise of 2% comes after it."""
    return lambda t1w, brain: _with_noise(
        t1w.with_data(curve(t1w.data.clip(0) / np.percentile(t1w.data[brain], 85))), brain, 0.02
    )


def _slices(t1w: Image, axis: int, voxels: int) -> Image:
    """Each slice is the mean of so many."""
    starts = np.arange(0, t1w.grid.shape[axis], voxels)
    data = np.add.reduceat(t1w.data, starts, axis) / voxels
    to_thin = np.eye(4)
    to_thin[axis, [axis, 3]] = voxels, (voxels - 1) / 2
    return Image(data, Grid(data.shape, t1w.grid.affine @ to_thin))


def _spin_echo(x: Array) -> Array:
    """CSF at 0.44 and grey matter at 0.87 of white matter."""
    return 1.11 - 0.99 * np.exp(-2.2 * x)


def _thick_spin_echo(t1w: Image, brain: Array) -> Image:
    """The noise comes last, so that the slices do not average it away."""
    white = np.percentile(t1w.data[brain], 85)
    thick = _slices(t1w.with_data(_spin_echo(t1w.data.clip(0) / white) * brain), 2, 3)
    return _with_noise(thick, thick.data > 0.2, 0.025)


DEGRADATIONS: dict[str, Degradation] = {
    "bright-csf": _through(_spin_echo),
    # CSF at 0.03 and grey matter at 0.66, on a sigmoid like that of MP2RAGE.
    "dark-csf": _through(lambda x: x**3 / (x**3 + 0.62**3)),
    "3mm": lambda t1w, _: _slices(t1w, 2, 3),
    "5mm": lambda t1w, _: _slices(t1w, 2, 5),
    "3mm-coronal-stored-thin": lambda t1w, _: resample(_slices(t1w, 1, 3), t1w.grid),
    "3mm-spin-echo": _thick_spin_echo,
    "bias": lambda t1w, brain: biased(t1w, brain, 0.3),
    "noise": lambda t1w, brain: _with_noise(t1w, brain, 0.03),
    "tilt": lambda t1w, _: tilted(t1w, _TILT_DEG),
}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--dataset", choices=("healthy", "atlases"), default="healthy")
    parser.add_argument("--scans", nargs="+", help="parts of their names; default: one a person")
    parser.add_argument("--only", nargs="+", choices=DEGRADATIONS, default=list(DEGRADATIONS))
    args = parser.parse_args()
    atlases, scans = (labelled_scans(args.data / name) for name in ("atlases", args.dataset))
    if args.scans:
        scans = [scan for scan in scans if any(part in scan.name for part in args.scans)]
    else:
        scans = [own[0] for own in by_subject(scans).values()]
    if not scans:
        parser.error("no scan has such a name")

    rows = []
    with temporary_workspace(args.nprocs) as workspace:
        for scan in scans:
            t1w, others = read_image(scan.t1w), atlases_of_others(scan, atlases)
            brain, truth = find_brain(t1w).data, read_structures(scan.labels, t1w.grid)
            clean = Fusion().segment(t1w, others, workspace)
            clean_dice = mean_dice(clean, truth)
            for name in args.only:
                labels = Fusion().segment(DEGRADATIONS[name](t1w, brain), others, workspace)
                # The labels are compared where they were made, so that only one side is resampled.
                moved = resample(tilted(truth, _TILT_DEG) if name == "tilt" else truth, labels.grid)
                change = 100 * np.abs(np.log(volumes_mm3(labels) / volumes_mm3(clean))).mean()
                rows.append((name, change, clean_dice - mean_dice(labels, moved)))
                print(scan.name, name, f"{change:.2f}%", labels.acquisition, flush=True)
    table = pd.DataFrame(rows, columns=["degradation", "volume_change_pct", "dice_lost"])
    print(table.groupby("degradation", sort=False).agg(["mean", "max"]).round(2).to_string())


if __name__ == "__main__":
    main()
