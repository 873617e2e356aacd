"""Put a whole study on Slurm: simulation, an array for each segmenter, then the group level.

Run it again to see how the jobs are doing or, once they have ended, to do what is missing.
"""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from bids_lesionsim import external
from bids_lesionsim.cli import app
from bids_lesionsim.cli.launcher import launcher
from bids_lesionsim.cli.options import add_list
from bids_lesionsim.cli.shell import Parser, positive
from bids_lesionsim.cluster.jobs import GROUP, SIMULATE, TO_DO, Job, Limits
from bids_lesionsim.cluster.slurm import Queue
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import LesionSimError, ToolFailedError, UsageError

_DEFAULT_CORES = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bids_dir", metavar="HEALTHY", help="a BIDS dataset of healthy scans")
    parser.add_argument("out", type=Path, metavar="OUT", help="where the study is kept")
    parser.add_argument(
        "options",
        nargs=argparse.REMAINDER,
        help="those below, and any of bids-lesionsim's. --nprocs is the cores for the simulation "
        f"and the group level (default: {_DEFAULT_CORES}), and --dry-run only lists the jobs",
    )
    _add_own_options(parser)


def _add_own_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--container", type=Path, metavar="IMAGE.sif", help="run the jobs in this")
    for flag, unit, text in (
        ("--time", "MINUTES", "for one image; NAME is a segmenter, simulate or group"),
        ("--mem", "GB", "for one job"),
    ):
        parser.add_argument(
            flag, type=_named_number, action="append", metavar=f"NAME={unit}", help=text
        )
    parser.add_argument(
        "--max-jobs",
        type=positive,
        default=Limits.max_jobs,
        metavar="N",
        help="for each segmenter (default: %(default)s)",
    )
    parser.add_argument(
        "--sbatch",
        type=shlex.split,
        default=[],
        metavar="OPTIONS",
        help="such as --sbatch='--account=lab'",
    )
    parser.add_argument("--wait", action="store_true", help="show progress until the study ends")


def work_dir(args: argparse.Namespace) -> Path:
    return OutputFolder(args.out).work


def run(args: argparse.Namespace) -> int:
    own = Parser(prog="lesionsim submit")
    _add_own_options(own)
    _, options = own.parse_known_args(args.options, args)
    study_args = app.build_parser().parse([args.bids_dir, str(args.out), "participant", *options])
    if study_args.stage or study_args.shard:
        raise UsageError("`lesionsim submit` chooses --stage and --shard itself. Leave them out.")
    queue = Queue(OutputFolder(args.out.absolute()), args.sbatch)

    if not study_args.dry_run and (progress := queue.progress()):
        print(f"Nothing was submitted, as this study's jobs have not ended. {progress}", flush=True)
    else:
        jobs = list(_jobs(args, study_args, options))
        ids = ["-"] * len(jobs) if study_args.dry_run else queue.submit(jobs)
        print(f"{'id':<10}{'step':<14}{'tasks':>6}{'jobs':>6}{'cores':>6}{'minutes':>8}{'GB':>4}")
        for job_id, (job, _) in zip(ids, jobs, strict=True):
            sizes = f"{job.n_tasks:>6}{len(job.indices) or 1:>6}{job.cores:>6}"
            print(
                f"{job_id:<10}{job.name:<14}{sizes}{job.minutes:>8}{job.memory_gb:>4}", flush=True
            )
    if args.wait and not study_args.dry_run:
        for progress in queue.follow():
            print(progress, flush=True)
        print(queue.out.group / "report.html")
    return 0


def _jobs(
    args: argparse.Namespace, study_args: argparse.Namespace, options: Sequence[str]
) -> Iterator[tuple[Job, list[str]]]:
    """Each job that has work to do, with its command."""
    choices = _method_choices(study_args)
    limits = Limits(dict(args.time or ()), dict(args.mem or ()), args.max_jobs)
    steps = [SIMULATE, *choices, GROUP]
    if len(set(steps)) < len(steps):
        raise UsageError(f"A segmenter that is submitted cannot be named {SIMULATE} or {GROUP}.")
    if unknown := sorted({*limits.minutes, *limits.memory_gb} - set(steps)):
        raise UsageError(f"--time and --mem have no {unknown[0]}. Name one of: {', '.join(steps)}.")
    threads = study_args.omp_nthreads
    cores = study_args.nprocs or max(_DEFAULT_CORES, threads)
    start = [*launcher(args.container, study_args), args.bids_dir, str(args.out)]
    common = _without_methods(options)

    simulate = [*start, "participant", *options, "--stage", "simulate"]
    if n_tasks := list(_dry_run(simulate, threads).values()).count(TO_DO):
        yield limits.single_job(SIMULATE, n_tasks, cores, max(cores // threads, 1)), simulate
    for name, choice in choices.items():
        segment = [*start, "participant", *common, *choice, "--stage", "segment"]
        if (job := limits.array_job(name, _dry_run(segment, threads), threads)).indices:
            yield job, segment
    yield limits.single_job(GROUP, 1, cores), [*start, "group", *common]


def _method_choices(study_args: argparse.Namespace) -> dict[str, list[str]]:
    """The options that run one segmenter alone. Its remedies go with it: they share baselines."""
    from bids_lesionsim.segmenters.definition import read_definition

    study = app.study_of(study_args)
    choices: dict[str, list[str]] = {}
    for method in study.parsed_methods():
        choices.setdefault(method.segmenter, ["--methods"]).append(method.name)
    for path in study.segmenter_options.definitions:
        choices[read_definition(path).name] += "--segmenter", str(path)
    for name, folder in study.imports.items():
        choices[name] = ["--methods", "none", "--import", f"{name}={folder}"]
    return choices


def _without_methods(options: Sequence[str]) -> list[str]:
    parser = Parser()
    add_list(parser, "--methods", "--segmenter", "--import")
    return parser.parse_known_args(options)[1]


def _dry_run(command: Sequence[str], threads: int) -> dict[str, str]:
    """Each task's state, as the jobs will see it: the tools may be only in the container."""
    words = [*command, "--nprocs", str(threads), "--dry-run"]
    try:
        listing = external.capture(words)
    except ToolFailedError as error:
        raise LesionSimError(f"Nothing was submitted. The dry run said:\n{error}") from error
    return dict(line.split("\t") for line in listing.splitlines() if "\t" in line)


def _named_number(text: str) -> tuple[str, int]:
    name, equals, number = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=NUMBER")
    return name, positive(number)
