"""Dice of `fusion` against manual labels, its time, and how well rescans agree.

Settings are chosen with --cross-validate, which segments each third of the atlases with the
rest, and never on the healthy scans.
"""

import time
from argparse import Namespace

import numpy as np
import pandas as pd

from benchmarks.harness import labelled_scans, new_parser, temporary_workspace
from bids_lesionsim.analysis.metrics import score_regions
from bids_lesionsim.analysis.regions import regions_of
from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, VENTRICLES, volumes_mm3
from bids_lesionsim.augmentation.ageing import aged
from bids_lesionsim.augmentation.ventricle_growth import enlarge_ventricles
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.working import working_scan, working_spacing_mm
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.workflow.workspace import Workspace

_FOLDS = 3


def measure(
    scan: Atlas, atlases: list[Atlas], args: Namespace, workspace: Workspace
) -> pd.DataFrame:
    t1w = read_image(scan.t1w)
    truth = read_structures(scan.labels, t1w.grid)
    if args.ventricles:
        t1w, truth = enlarge_ventricles(t1w, truth, args.ventricles)
    if args.age:
        t1w = working_scan(
            RegistrationInput(t1w, find_brain(t1w)), working_spacing_mm(t1w.grid)
        ).image
        rng = np.random.default_rng(list(scan.name.encode()))
        t1w, truth = aged(t1w, resample(truth, t1w.grid), args.age, rng)
    others = atlases_of_others(scan, atlases)
    wall, cpu = time.perf_counter(), time.process_time()
    labels = Fusion().segment(t1w, others, workspace)
    seconds = {"wall_s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}
    found, manual = (regions_of(each, ALL_STRUCTURES) for each in (labels, truth))
    return pd.DataFrame(score_regions(found, truth=manual, structures=ALL_STRUCTURES)).assign(
        error_pct=100
        * (volumes_mm3(labels, ALL_STRUCTURES) / volumes_mm3(truth, ALL_STRUCTURES) - 1),
        is_ventricle=[structure in VENTRICLES for structure in ALL_STRUCTURES],
        scan=scan.name,
        person=scan.person,
        warnings=len(labels.findings),
        **seconds,
    )


def rescan_differences_pct(rows: pd.DataFrame) -> pd.Series:
    """For each person scanned twice, the mean over the structures of the volumes' difference."""
    volumes = rows.groupby(["person", "structure"])["volume_mm3"]
    differences = 100 * (volumes.max() - volumes.min()) / volumes.mean()
    return differences[volumes.size() == 2].groupby("person").mean()


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cross-validate", action="store_true")
    parser.add_argument("--ventricles", type=float, metavar="FACTOR", help="enlarge them first")
    parser.add_argument("--age", type=float, help="age them first, from 0 to 1, as training does")
    args = parser.parse_args()
    atlases = labelled_scans(args.data / "atlases")
    if args.cross_validate:
        held_out = [atlases[fold::_FOLDS] for fold in range(_FOLDS)]
        trials = [(scans, [a for a in atlases if a not in scans]) for scans in held_out]
    else:
        trials = [(labelled_scans(args.data / "healthy"), atlases)]
    with temporary_workspace(args.nprocs) as workspace:
        for _, known in trials:
            Fusion().segment(read_image(known[0].t1w), known, workspace)
        first_use_s = time.process_time()
        rows = pd.concat(
            measure(scan, known, args, workspace) for scans, known in trials for scan in scans
        )

    by_structure = rows.groupby("structure", sort=False)[["dice", "error_pct"]]
    print(by_structure.agg(["mean", "std", "min", "max"]).round(1).to_string(), end="\n\n")
    rows = rows[~rows["is_ventricle"]]
    by_scan = rows.groupby("scan")[["dice", "wall_s", "cpu_s", "warnings"]].mean()
    print(by_scan.round(2).to_string(), end="\n\n")
    print(f"Mean Dice {by_scan['dice'].mean():.2f}, worst scan {by_scan['dice'].min():.2f}")
    print(f"A scan: {by_scan['wall_s'].median():.1f} s, {by_scan['cpu_s'].median():.1f} core-s")
    print(f"Starting, learning from the atlases and one scan: {first_use_s:.0f} core-s")
    for person, difference in rescan_differences_pct(rows).items():
        print(f"Scan and rescan of {person}: volumes differ by {difference:.2f}% on average")


if __name__ == "__main__":
    main()
