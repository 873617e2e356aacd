"""Kills a study at random moments, and runs four jobs in one folder: is anything different?

python -m benchmarks.kills HEALTHY [options of the participant level]

Exits 1 if an image or a table differs, a job fails, or the study ends before any kill.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import APP, measure, start
from bids_lesionsim import store


def results(healthy: Path, out: Path) -> dict[Path, str]:
    measure(APP, healthy, out, "group")
    files = (*out.glob("[!w]*/**/*.nii.gz"), *out.glob("[!w]*/**/*.tsv"))
    return {file.relative_to(out): store.file_fingerprint(file) for file in files if file.is_file()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("healthy", type=Path)
    parser.add_argument("--kills", type=int, default=20)
    args, options = parser.parse_known_args()
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        calm, killed, shared = (Path(folder, name) for name in ("calm", "killed", "shared"))

        def study(out: Path, *more: str) -> list[object]:
            return [APP, args.healthy, out, "participant", *options, *more]

        cost = measure(*study(calm))
        start_up_s = measure(*study(calm)).wall_s
        expected = results(args.healthy, calm)
        print(f"undisturbed: {cost}; {len(expected)} images and tables")

        landed = 0
        while landed < args.kills:
            run = start(*study(killed))
            try:
                run.wait(rng.uniform(0.5 * start_up_s, start_up_s + 3 * cost.wall_s / args.kills))
                break
            except subprocess.TimeoutExpired:
                run.kill()
                run.wait()
                landed += 1
        measure(*study(killed))
        survived = results(args.healthy, killed) == expected
        print(f"after {landed} kills: identical = {survived}")

        jobs = [start(*study(shared, "--nprocs", "1")) for _ in range(4)]
        codes = [job.wait() for job in jobs]
        agreed = results(args.healthy, shared) == expected
        print(f"four jobs exit {codes}: identical = {agreed}")
    return int(not (landed and survived and agreed) or any(codes))


if __name__ == "__main__":
    sys.exit(main())
