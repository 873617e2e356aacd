"""How soon some participants of a large dataset are ready to run.

Times `bids-lesionsim --dry-run`, which starts, finds and checks the inputs, and plans the tasks.
Every subject is a link to one real scan with its labels, beside sidecars and other data types.
"""

from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

from benchmarks.harness import labelled_scans, new_parser
from benchmarks.processes import APP, measure
from bids_lesionsim import store

_OTHER_FILES = ("anat/{}_T1w.json", "func/{}_task-rest_bold.json", "dwi/{}_dwi.json")


def build(root: Path, source: Path, n_subjects: int) -> None:
    scan = labelled_scans(source)[0]
    subjects = [f"sub-{number:04}" for number in range(1, n_subjects + 1)]
    manual = root / "derivatives" / "manual"
    for subject in subjects:
        for path, target in (
            (root / subject / "anat" / f"{subject}_T1w.nii.gz", scan.t1w),
            (manual / subject / "anat" / f"{subject}_dseg.nii.gz", scan.labels.path),
        ):
            path.parent.mkdir(parents=True)
            path.symlink_to(target)
        for pattern in _OTHER_FILES:
            path = root / subject / pattern.format(subject)
            path.parent.mkdir(exist_ok=True)
            path.write_text("{}")
    copy(source / "dataset_description.json", root)
    copy(source / "derivatives" / "manual" / "dseg.tsv", manual)
    store.write_text(root / "participants.tsv", "\n".join(["participant_id", *subjects]))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--subjects", type=int, default=5000)
    parser.add_argument("--hosts", type=int, nargs="+", default=[200])
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        root, out = Path(name, "healthy"), Path(name, "out")
        build(root, args.data / "healthy", args.subjects)
        for n_hosts in args.hosts:
            cost = measure(
                *(APP, root, out, "participant", "--dry-run", "--nprocs", args.nprocs),
                *("--ms-dir", args.data / "ms", "--atlas-dir", args.data / "atlases"),
                *("--participant-label", *(f"{n:04}" for n in range(1, n_hosts + 1))),
            )
            print(f"{n_hosts} of {args.subjects} subjects: {cost}")


if __name__ == "__main__":
    main()
