"""Time and memory of the participant level with few hosts, and with ten times as many."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.processes import APP, measure
from bids_lesionsim.open_data.demo_datasets import make_demo_datasets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=4)
    parser.add_argument("--spacing-mm", type=float, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data = make_demo_datasets(
            Path(folder), n_hosts=10 * args.hosts, n_donors=1, spacing_mm=args.spacing_mm
        )
        inputs = ("--ms-dir", data.ms, "--atlas-dir", data.atlases, "-w", Path(folder, "work"))
        for run, (count, nprocs) in enumerate(
            [(1, 2), (args.hosts, 2), (10 * args.hosts, 2), (args.hosts, 1)]
        ):
            hosts = [f"h{number + 1}" for number in range(count)]
            options = (*inputs, "--participant-label", *hosts, "--nprocs", nprocs)
            cost = measure(APP, data.healthy, Path(folder, f"out{run}"), "participant", *options)
            print(f"{count} hosts, --nprocs {nprocs}: {cost}" + " (fills the caches)" * (not run))


if __name__ == "__main__":
    main()
