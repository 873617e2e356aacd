"""Options that more than one command takes."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from bids_lesionsim.cli.shell import positive
from bids_lesionsim.inputs.selection import NO_LABELS, Selection

if TYPE_CHECKING:
    from bids_lesionsim.segmenters.registry import SegmenterOptions

Group = argparse._ActionsContainer


def add_list(group: Group, *flags: str, **options: object) -> None:
    """An option that takes several values, and adds to them when it is repeated."""
    group.add_argument(*flags, nargs="+", action="extend", **options)  # type: ignore[arg-type]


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


def segmenter_options(args: argparse.Namespace) -> "SegmenterOptions":
    from bids_lesionsim.segmenters.registry import SegmenterOptions

    return SegmenterOptions(
        fs_license_file=args.fs_license_file,
        freesurfer_stage=args.freesurfer_stage,
        definitions=tuple(args.segmenter or ()),
    )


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
