"""Time and memory of `lesionsim change` with more visits, and with more people."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import measure
from benchmarks.visits import rescanned
from bids_lesionsim.imaging.io import write_volume
from bids_lesionsim.open_data.demo_datasets import make_demo_datasets
from bids_lesionsim.open_data.demo_people import make_person


def write_cohort(root: Path, scans: list[Path], people: int) -> None:
    """Everyone has the same scans, and is measured all the same."""
    for person in range(people):
        for visit, scan in enumerate(scans):
            (folder := root / f"sub-{person}/ses-{visit}/anat").mkdir(parents=True)
            os.link(scan, folder / f"sub-{person}_ses-{visit}_T1w.nii.gz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, nargs="*", default=[2, 5, 10])
    parser.add_argument("--people", type=int, nargs="*", default=[20, 200])
    parser.add_argument("--spacing-mm", type=float, default=4)
    parser.add_argument("--nprocs", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        data = make_demo_datasets(
            folder / "demo", n_hosts=1, n_atlases=2, n_donors=1, spacing_mm=args.spacing_mm
        )
        person = make_person(rng, args.spacing_mm)
        scans = [folder / f"{number}.nii.gz" for number in range(max([2, *args.visits]))]
        for scan in scans:
            write_volume(scan, rescanned(person.t1w, rng))
        sizes = [(1, 2), *((1, n) for n in args.visits), *((n, 2) for n in args.people)]
        for run, (people, visits) in enumerate(sizes):
            write_cohort(root := folder / f"data{run}", scans[:visits], people)
            cost = measure(
                *(Path(sys.executable).with_name("lesionsim"), "change", root),
                *("-o", folder / f"out{run}", "--atlas-dir", data.atlases, "-w", folder / "work"),
                *("--nprocs", args.nprocs, "--skip-bids-validation"),
            )
            print(
                f"{people} x {visits} visits: {cost}" + " (fills the caches)" * (not run),
                flush=True,
            )


if __name__ == "__main__":
    main()
