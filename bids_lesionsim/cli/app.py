"""`bids-lesionsim`: the BIDS App."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bids_lesionsim.cli import environment, options
from bids_lesionsim.cli.options import add_list
from bids_lesionsim.cli.shell import Parser, exit_code
from bids_lesionsim.derivatives.layout import OutputFolder, check_output_folder
from bids_lesionsim.errors import UsageError
from bids_lesionsim.inputs.selection import DonorFolder
from bids_lesionsim.model.settings import PAPER_SETTINGS, Settings

if TYPE_CHECKING:
    from bids_lesionsim.study.design import Study


def build_parser() -> Parser:
    parser = Parser(
        prog="bids-lesionsim",
        description="Graft real MS lesions into healthy scans, segment them before and after, "
        "and report how far the lesions bias the volumes of deep brain structures.",
    )
    parser.add_argument("bids_dir", type=Path, help="a BIDS dataset of healthy T1w scans")
    parser.add_argument("output_dir", type=Path, help="where the study is kept")
    parser.add_argument(
        "analysis_level",
        choices=("participant", "group"),
        help="participant makes and segments the cases; group writes the tables and the report",
    )
    parser.add_version()
    _add_inputs(parser.add_argument_group("inputs"))
    _add_design(parser.add_argument_group("the study"))
    _add_simulation(parser.add_argument_group("simulation"))
    _add_running(parser.add_argument_group("running"))
    _add_group_level(parser.add_argument_group("group level"))
    return parser


def _add_inputs(group: options.Group) -> None:
    add_list(
        group,
        "--ms-dir",
        type=DonorFolder.parse,
        metavar="MS",
        help="BIDS datasets of patients with lesion masks; PREFIX=PATH begins a dataset's donor "
        "labels with PREFIX. Without any, only the healthy cases are made",
    )
    add_list(group, "--donor-label", metavar="L", help="these donors only")
    options.add_selection(group)


def _add_design(group: options.Group) -> None:
    add_list(
        group,
        "--methods",
        metavar="M",
        help="fusion, vote, first, freesurfer, samseg, synthseg or your own, each alone or with "
        "+fill, +wmfill or (with a mask) +mask; or none (default: fusion fusion+mask)",
    )
    options.add_segmenter_options(group)
    options.add_imports(group)
    add_list(
        group,
        "--controls",
        choices=("noise", "sham", "atrophy", "none"),
        help="cases with no lesion, to compare the lesions' effect with (default: all three)",
    )
    group.add_argument(
        "--structures",
        type=lambda text: text if text in ("paper", "all") else Path(text),
        default="paper",
        metavar="paper|all|FILE.tsv",
        help="the paper's 15 (default); those and the ventricles; or those and a table of your own",
    )
    add_list(
        group,
        "--loads",
        type=options.number_or_none,
        metavar="ML",
        help="also graft doses of these placed volumes, for every method; or none "
        "(default: 1.5 7, for fusion and its remedies alone)",
    )
    group.add_argument(
        "--preset",
        choices=("paper",),
        help="the published pipeline and methods; an option that you give beats it",
    )


def _add_simulation(group: options.Group) -> None:
    def add(name: str, text: str, **more: object) -> None:
        default = getattr(Settings(), name.replace("-", "_"))
        described = {"type": type(default), "help": f"{text} (default: {default})", **more}
        group.add_argument(f"--{name}", **described)  # type: ignore[arg-type]

    add("registration", "aligns donors with hosts", choices=("builtin", "niftyreg"))
    add("tissue", "finds the tissue classes", choices=("builtin", "fast"))
    add("brain-mask", "finds the brain where the dataset has no mask", choices=("builtin", "bet"))
    add("matching", "of the donor's intensities to the host's", choices=("local", "histogram"))
    add("blending", "all lesions once, or one at a time", choices=("together", "sequential"))
    add("blur-sigma-mm", "blur of the lesion mask", metavar="MM")
    add("connectivity", "neighbours that join voxels into a lesion", choices=(6, 18, 26))
    add("ventricle-distance-mm", "a lesion this near a ventricle follows it", metavar="MM")
    add("min-lesion-mm3", "only larger lesions are grafted", metavar="MM3")
    add("noise-pct", "strength of the noise control", metavar="PCT")
    add("random-seed", "seeds the controls, the doses and the statistics", metavar="N")


def _add_running(group: options.Group) -> None:
    options.add_running(group, "OUT/work")
    group.add_argument("--stage", choices=("simulate", "segment"), help="do only this part")
    group.add_argument("--shard", type=_shard, metavar="I/N", help="do part I of N of the tasks")
    group.add_argument("--dry-run", action="store_true", help="check the inputs and list the tasks")


def _add_group_level(group: options.Group) -> None:
    group.add_argument(
        "--group-by", metavar="COLUMN", help="divide the hosts by a column of participants.tsv"
    )
    group.add_argument(
        "--headline",
        metavar="STRUCTURE",
        help="the structure or sum that the report opens with (default: Thalamus, both sides)",
    )
    add_list(group, "--also", type=Path, metavar="OTHER_OUT", help="pool other output folders")
    group.add_argument(
        "--allow-incomplete", action="store_true", help="report even though results are missing"
    )


def _shard(text: str) -> tuple[int, int]:
    index, slash, count = text.partition("/")
    if not (slash and index.isdecimal() and count.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form I/N, such as 1/20")
    return int(index), int(count)


def study_of(args: argparse.Namespace) -> "Study":
    from bids_lesionsim.study.design import CONTROLS, DEFAULT_METHODS, PAPER_METHODS, Study

    settings, methods = (
        (PAPER_SETTINGS, PAPER_METHODS) if args.preset else (Settings(), DEFAULT_METHODS)
    )
    given = {field.name: getattr(args, field.name) for field in fields(Settings)}
    return Study(
        healthy_dir=args.bids_dir,
        ms_dirs=args.ms_dir or (),
        atlas_dir=args.atlas_dir,
        methods=options.listed("--methods", args.methods, methods),
        controls=options.listed("--controls", args.controls, CONTROLS),
        loads_ml=args.loads,
        settings=replace(settings, **{k: value for k, value in given.items() if value is not None}),
        selection=options.selection(args),
        segmenter_options=options.segmenter_options(args, paper=bool(args.preset)),
        imports=options.imports(args),
        structures=args.structures,
    )


def _participant(args: argparse.Namespace) -> None:
    from bids_lesionsim.study.participant import run_participant

    summary = run_participant(
        study_of(args),
        args.output_dir,
        stage=args.stage,
        shard=args.shard,
        dry_run=args.dry_run,
        **options.running(args),
    )
    if args.dry_run:
        print("\n".join(f"{name}\t{state}" for name, state in summary.states.items()))
    print(summary, file=sys.stderr)


def _group(args: argparse.Namespace) -> None:
    from bids_lesionsim.study.group import run_group

    if args.dry_run:
        raise UsageError("--dry-run is for the participant level.")
    if args.participant_label or args.session_label or args.donor_label or args.methods:
        print("The group level reports on all that the output folder holds.", file=sys.stderr)
    report = run_group(
        args.output_dir,
        also=args.also or (),
        group_by=args.group_by,
        headline=args.headline,
        allow_incomplete=args.allow_incomplete,
        nprocs=args.nprocs,
        work_dir=args.work_dir,
    )
    print(report)


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse(argv)

    def run() -> int:
        if args.analysis_level == "participant":
            # Before any cache is put there.
            inputs = [args.bids_dir, args.atlas_dir, *(ms.root for ms in args.ms_dir or ())]
            check_output_folder(args.output_dir, list(filter(None, inputs)))
        environment.prepare(args.work_dir or OutputFolder(args.output_dir).work)
        {"participant": _participant, "group": _group}[args.analysis_level](args)
        return 0

    return exit_code(run)
