"""Times the product beside its peers, on one scan at several voxel sizes. Keep the machine quiet.

The product's times are the median of three runs, after one that fills its caches. Each peer runs
once, on as many cores. `slower` is a row's time over that of each product row above it.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from benchmarks.harness import labelled_scans, mean_dice, new_parser, temporary_workspace
from benchmarks.peers import GREEDY_PYTHON, JOINT_FUSION, GreedyJointFusion
from benchmarks.processes import APP, measure
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.augmentation.scanner import respaced
from bids_lesionsim.errors import LesionSimError, MissingInputError
from bids_lesionsim.imaging.io import read_image, read_labels, write_volume
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.inputs.reading import read_donors
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas, Scan
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration.niftyreg import NiftyReg
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.segmenters.vote import Vote
from bids_lesionsim.simulation.dictionary import LesionDictionary, build_dictionary
from bids_lesionsim.simulation.graft import Graft, graft, place_lesions
from bids_lesionsim.simulation.preparation import prepare_scan
from bids_lesionsim.workflow.workspace import Workspace

_JOBS = ("segment", "graft")
_REPEATS = 3
_DONOR = "lj26"


@dataclass(frozen=True)
class Timing:
    wall_s: float
    cpu_s: float
    result: Any


@dataclass(frozen=True)
class Row:
    route: str
    timing: Timing
    quality: str
    is_peer: bool = False
    peak_gb: float | None = None


def once(work: Callable[[], object]) -> Timing:
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    result = work()
    return Timing(time.perf_counter() - wall, sum(os.times()[:4]) - cpu, result)


def warm(work: Callable[[], object]) -> Timing:
    work()
    return sorted((once(work) for _ in range(_REPEATS)), key=lambda t: t.wall_s)[_REPEATS // 2]


def segmenting(
    scan: Scan, truth: Labels, atlases: Sequence[Atlas], peers: Sequence[str], workspace: Workspace
) -> Iterator[Row]:
    """Every route reads the scan and writes its labels."""
    output = workspace.scratch / "labels.nii.gz"

    def from_file(segment: Callable[[Image], Labels]) -> Callable[[], None]:
        return lambda: write_volume(output, segment(read_image(scan.t1w)))

    def dice() -> str:
        return f"Dice {mean_dice(read_labels(output), truth):.1f}"

    def with_fusion(threads: int) -> Callable[[], None]:
        share = replace(workspace, threads=threads)
        return from_file(lambda t1w: Fusion().segment(t1w, atlases, share))

    # As the runner does it: a scan on each core at once, and so the time is shared among them.
    cores, task = workspace.threads, with_fusion(1)
    with ThreadPoolExecutor(cores) as pool:
        batch = warm(lambda: list(pool.map(lambda _: task(), range(cores))))
    each = Timing(batch.wall_s / cores, batch.cpu_s / cores, None)
    yield Row("fusion, within a study", each, dice())
    yield Row("fusion, one scan alone", warm(with_fusion(cores)), dice())
    output.unlink()

    command = [APP.with_name("lesionsim"), "segment", scan.t1w, "-o", output]
    command += ["--atlas-dir", atlases[0].dataset.root, "--work-dir", workspace.scratch]
    command += ["--nprocs", str(workspace.threads), "--overwrite"]
    timing = warm(lambda: measure(*command))
    yield Row("lesionsim segment", timing, dice(), peak_gb=timing.result.peak_gb)

    if "greedy" in peers:
        size_mm, folder = read_image(scan.t1w).grid.spacing_mm[0], workspace.scratch / "greedy"
        peer = GreedyJointFusion.prepare(atlases, size_mm, folder, workspace.threads)
        yield Row("greedy + antsJointFusion", once(from_file(peer.segment)), dice(), is_peer=True)
    if "elastix" in peers:
        timing = once(from_file(lambda t1w: Vote().segment(t1w, atlases, workspace)))
        yield Row("Elastix + majority vote", timing, dice(), is_peer=True)


def grafting(
    scan: Scan, dictionary: LesionDictionary, peers: Sequence[str], workspace: Workspace
) -> Iterator[Row]:
    """From a prepared host and donor to the finished image."""
    host = prepare_scan(scan, Settings(), workspace)

    def route(name: str, timer: Callable[[Callable[[], object]], Timing], by: Settings) -> Row:
        timing = timer(lambda: graft(place_lesions(host, dictionary, by, workspace), by))
        assert isinstance(timing.result, Graft), timing.result.reason
        placed = f"{timing.result.mask.volume_mm3 / 1000:.1f} ml placed"
        return Row(name, timing, placed, is_peer=timer is once)

    yield route("graft, built in", warm, Settings())
    if "niftyreg" in peers:
        yield route("graft, NiftyReg", once, Settings(registration="niftyreg"))


def show(size_mm: float, rows: Iterator[Row]) -> None:
    ours: list[Row] = []
    for row in rows:
        wall_s, cpu_s = row.timing.wall_s, row.timing.cpu_s
        slower = ", ".join(f"{wall_s / our.timing.wall_s:.1f}x" for our in ours if row.is_peer)
        peak = f"{row.peak_gb:.2f}" if row.peak_gb else ""
        _print(size_mm, row.route, f"{wall_s:.2f}", f"{cpu_s:.2f}", peak, row.quality, slower)
        if not row.is_peer:
            ours.append(row)


def _print(*cells: object) -> None:
    print("{:<5}{:26}{:>8}{:>8}{:>9}  {:16}{}".format(*cells).rstrip(), flush=True)


def require(peer: str) -> None:
    if peer != "greedy":
        (Vote() if peer == "elastix" else NiftyReg()).versions()
    elif not (GREEDY_PYTHON.exists() and JOINT_FUSION.exists()):
        raise MissingInputError("greedy or ANTs is missing. Run benchmarks/install-peers.")


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--scan", default="sub-1004_ses-1", help="a healthy scan, or an atlas")
    parser.add_argument("--jobs", nargs="+", choices=_JOBS, default=_JOBS)
    parser.add_argument("--sizes", nargs="+", type=float, default=[2, 1, 0.5], metavar="MM")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=("greedy", "niftyreg", "elastix"),
        default=["greedy", "niftyreg"],
        help="elastix adds about four minutes for each size",
    )
    parser.add_argument("--peer-sizes", nargs="+", type=float, default=[2, 1], metavar="MM")
    args = parser.parse_args()
    try:
        for peer in args.peers:
            require(peer)
    except LesionSimError as error:
        parser.error(f"{error} Or leave it out of --peers.")

    atlases = labelled_scans(args.data / "atlases")
    scans = {scan.name: scan for scan in (*atlases, *labelled_scans(args.data / "healthy"))}
    if args.scan not in scans:
        parser.error(f"--scan must be one of {', '.join(scans)}")
    source = scans[args.scan]
    t1w, atlases = read_image(source.t1w), atlases_of_others(source, atlases)
    truth = read_structures(source.labels, t1w.grid)
    (donor,) = read_donors([args.data / "ms"], Selection(donors=(_DONOR,), validate=False))

    print(f"{source.name}, {len(atlases)} atlases, donor {_DONOR}, {args.nprocs} cores")
    _print("mm", "route", "wall_s", "cpu_s", "peak_gb", "result", "slower")
    for size_mm in args.sizes:
        peers = args.peers if size_mm in args.peer_sizes else []
        with temporary_workspace(args.nprocs) as workspace:
            scan = replace(source, t1w=workspace.scratch / source.t1w.name)
            write_volume(scan.t1w, respaced(t1w, (size_mm,) * 3))
            if "segment" in args.jobs:
                show(size_mm, segmenting(scan, truth, atlases, peers, workspace))
            if "graft" in args.jobs:
                dictionary = build_dictionary(donor, Settings(), workspace)
                show(size_mm, grafting(scan, dictionary, peers, workspace))


if __name__ == "__main__":
    main()
