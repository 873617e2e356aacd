"""Options that more than one command takes."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bids_lesionsim.cli.shell import positive
from bids_lesionsim.errors import UsageError
from bids_lesionsim.inputs.selection import NO_LABELS, Selection

if TYPE_CHECKING:
    from bids_lesionsim.segmenters.registry import SegmenterOptions

Group = argparse._ActionsContainer


def add_list(group: Group, *flags: str, **options: object) -> None:
    """An option that takes several values, and adds to them when it is repeated."""
    group.add_argument(*flags, nargs="+", action="extend", **options)  # type: ignore[arg-type]


def listed(option: str, given: list[str] | None, default: Sequence[str]) -> Sequence[str]:
    if given and "none" in given and len(given) > 1:
        raise UsageError(f"{option} takes either none or a list, not both.")
    return default if given is None else [name for name in given if name != "none"]


def add_selection(group: Group) -> None:
    add_list(group, "--participant-label", metavar="L", help="these subjects only")
    add_list(group, "--session-label", metavar="L", help="these sessions only")
    group.add_argument(
        "--bids-filter-file",
        type=Path,
        metavar="F",
        help="JSON of pybids queries, as fMRIPrep takes; sections `donors` and `atlases` too",
    )
    add_list(
        group,
        "--prefer",
        metavar="WORD",
        help="where several masks or label files fit a scan, take the one whose path has this word",
    )
    group.add_argument(
        "--atlas-dir",
        type=Path,
        metavar="ATLASES",
        help="a BIDS dataset of labelled scans (default: those of `lesionsim fetch`)",
    )
    group.add_argument(
        "--label-scheme",
        choices=("freesurfer", "cma", "ibsr", "neuromorphometrics", "cerebra", NO_LABELS),
        help="the values of label files that have no dseg.tsv; none leaves out the hosts' labels",
    )
    group.add_argument(
        "--skip-bids-validation",
        "--skip-bids-validator",
        action="store_true",
        help="take scans whose names are not valid BIDS",
    )


def selection(args: argparse.Namespace) -> Selection:
    return Selection(
        participants=tuple(args.participant_label or ()),
        sessions=tuple(args.session_label or ()),
        donors=tuple(getattr(args, "donor_label", None) or ()),
        filter_file=args.bids_filter_file,
        label_scheme=args.label_scheme,
        prefer=tuple(args.prefer or ()),
        validate=not args.skip_bids_validation,
    )


def add_segmenter_options(group: Group) -> None:
    add_list(group, "--segmenter", type=Path, metavar="FILE.toml", help="a segmenter of your own")
    group.add_argument("--fs-license-file", type=Path, metavar="F", help="your FreeSurfer licence")
    group.add_argument(
        "--freesurfer-stage",
        choices=("full", "subcortical"),
        default="full",
        help="subcortical stops recon-all before the surfaces, and takes aseg.presurf",
    )
    group.add_argument(
        "--elastix-parameters",
        choices=("quick", "par0009"),
        help="for vote; par0009 is the published set (default: quick, but par0009 in the paper's "
        "preset)",
    )


def segmenter_options(args: argparse.Namespace, *, paper: bool = False) -> "SegmenterOptions":
    from bids_lesionsim.segmenters.registry import SegmenterOptions

    return SegmenterOptions(
        fs_license_file=args.fs_license_file,
        freesurfer_stage=args.freesurfer_stage,
        definitions=tuple(args.segmenter or ()),
        elastix_parameters=args.elastix_parameters or ("par0009" if paper else "quick"),
    )


def add_imports(group: Group) -> None:
    add_list(
        group,
        "--import",
        dest="imports",
        type=_named_folder,
        metavar="NAME=DIR",
        help="score segmentations that were made elsewhere, from a BIDS derivatives folder",
    )


def _named_folder(text: str) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if not folder:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=DIR")
    return name, Path(folder).expanduser()


def imports(args: argparse.Namespace) -> dict[str, Path]:
    folders = dict(args.imports or ())
    if len(folders) < len(args.imports or ()):
        raise UsageError("Two --import folders have the same name. Give each its own.")
    return folders


def add_running(group: Group, usual_work_dir: str) -> None:
    """How a study's tasks are run."""
    add_nprocs(group)
    group.add_argument(
        "--omp-nthreads", type=positive, default=1, metavar="N", help="cores for each task"
    )
    group.add_argument(
        "--time-limit-min",
        type=positive,
        default=24 * 60,
        metavar="N",
        help="an outside tool that takes longer on one image has failed (default: a day)",
    )
    group.add_argument(
        "-w",
        "--work-dir",
        type=Path,
        metavar="D",
        help=f"for scratch files (default: {usual_work_dir})",
    )
    for flag, text in (
        ("--overwrite", "redo the results whose settings, inputs or tools have changed"),
        ("--retry-failed", "give failed segmentations another try"),
    ):
        group.add_argument(flag, action="store_true", help=text)


def running(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "nprocs": args.nprocs,
        "omp_nthreads": args.omp_nthreads,
        "work_dir": args.work_dir,
        "time_limit_s": 60 * args.time_limit_min,
        "overwrite": args.overwrite,
        "retry_failed": args.retry_failed,
    }


def add_nprocs(group: Group) -> None:
    group.add_argument(
        "--nprocs",
        "--n-cpus",
        type=positive,
        metavar="N",
        help="cores to use (default: all that this job may)",
    )


def number_or_none(text: str) -> float | str:
    try:
        return text if text == "none" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor none") from None
