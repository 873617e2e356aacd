"""List the segmenters and outside programs that can run here, and how to get the others."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bids_lesionsim.cli.options import add_segmenter_options, segmenter_options
from bids_lesionsim.errors import LesionSimError, MissingInputError, UsageError
from bids_lesionsim.segmenters.registry import SegmenterOptions, find_segmenter, known_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--require",
        nargs="+",
        default=(),
        metavar="NAME",
        help="check only these, such as `bet first`, and exit with 66 unless all are ready",
    )
    add_segmenter_options(parser)


def work_dir(args: argparse.Namespace) -> Path:
    return Path(tempfile.gettempdir())


def run(args: argparse.Namespace) -> int:
    from bids_lesionsim.anatomy import fsl
    from bids_lesionsim.registration.niftyreg import NiftyReg

    options = segmenter_options(args)
    checks: dict[tuple[str, str], Callable[[], dict[str, str]]] = {
        ("--registration", "niftyreg"): NiftyReg().versions,
        ("--brain-mask", "bet"): partial(fsl.versions, "bet"),
        ("--tissue", "fast"): partial(fsl.versions, "fast"),
    }
    for name in known_names(options):
        checks["--methods", name] = partial(_segmenter_versions, name, options)
    names = [name for _, name in checks]
    if unknown := [name for name in args.require if name not in names]:
        raise UsageError(f"--require: `{unknown[0]}` is none of {', '.join(names)}.")

    width = max(len(" ".join(choice)) for choice in checks)
    missing = []
    for (option, name), versions in checks.items():
        if args.require and name not in args.require:
            continue
        try:
            verdict = "ready    " + "; ".join(f"{k}: {v}" for k, v in versions().items())
        except LesionSimError as error:
            verdict = f"missing  {error}"
            missing.append(name)
        print(f"{option} {name}".ljust(width + 2) + verdict, flush=True)
    if args.require and missing:
        raise MissingInputError(f"{', '.join(missing)} cannot run here.")
    return 0


def _segmenter_versions(name: str, options: SegmenterOptions) -> dict[str, str]:
    return find_segmenter(name, options).versions()
