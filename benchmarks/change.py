"""How well `lesionsim change` measures a change that is known.

For a person who was scanned twice, changes are made in the real rescan. For anyone else, as the
atlases are, both visits are simulated. Losses and lesions are judged against the same pair
without them; `within` counts the errors themselves, rescan noise and all.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import visits
from benchmarks.harness import by_subject, labelled_scans, new_parser, temporary_workspace
from bids_lesionsim import change
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, PAPER_STRUCTURES
from bids_lesionsim.augmentation.deformation import volume_ratio
from bids_lesionsim.augmentation.scanner import respaced
from bids_lesionsim.imaging.io import read_image, write_volume
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.inputs.reading import read_donors
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation.dictionary import LesionDictionary, build_dictionary
from bids_lesionsim.simulation.graft import Graft, graft, place_lesions
from bids_lesionsim.simulation.preparation import T1W, prepare_scan
from bids_lesionsim.workflow.workspace import Workspace

EXPERIMENTS = ("swapped", "loss", "lesions", "spin-echo", "protocol")
_LOSSES = {"swelling": visits.loss_by_swelling, "scaling": visits.loss_by_scaling}
# A thalamus, the opposite caudate, and a hippocampus: far enough apart to change at once.
_SIDES = ((10, 50, 17), (49, 11, 53))
_THALAMI = ["Left-Thalamus", "Right-Thalamus"]
_DOSE_ML = 10


@dataclass(frozen=True)
class Pair:
    case: str
    baseline: Image
    followup: Image
    lesions: Mask | None = None
    true_pct: Mapping[str, float] = field(default_factory=dict)


def pairs(
    scans: Sequence[Atlas], wanted: Sequence[str], donor: LesionDictionary, workspace: Workspace
) -> Iterator[Pair]:
    """`scans` are one person's two visits."""
    first, second = (read_image(scan.t1w) for scan in scans)
    rng, real = np.random.default_rng(list(scans[0].name.encode())), Pair("rescan", first, second)
    yield real
    if "swapped" in wanted:
        yield Pair("swapped", second, first)
    if "loss" in wanted:
        truth = read_structures(scans[1].labels, second.grid)
        for kind, size in product(_LOSSES, (1, 3)):
            values = _SIDES[(kind == "scaling") != (size == 3)]
            warp = _LOSSES[kind](truth, values, size / 100)
            ratio = volume_ratio(warp)
            true_pct = {
                s.name: 100 * (ratio[truth.data == s.value].mean() - 1) for s in ALL_STRUCTURES
            }
            yield Pair(f"{size}% by {kind}", first, visits.deformed(second, warp), None, true_pct)
    if "lesions" in wanted:
        host = prepare_scan(scans[1], Settings(), workspace)
        grafted = graft(place_lesions(host, donor, Settings(), workspace), Settings(), _DOSE_ML)
        if not isinstance(grafted, Graft):
            raise SystemExit(grafted.reason)
        yield replace(real, case="lesions, no mask", followup=grafted.images[T1W])
        yield Pair("lesions, mask", first, grafted.images[T1W], grafted.mask)
    if {"spin-echo", "protocol"} & set(wanted):
        thick = [
            respaced(visits.rescanned(visits.spin_echo(scan), rng, 0.03), (1, 1, 3))
            for scan in (first, second)
        ]
        if "spin-echo" in wanted:
            yield Pair("spin-echo", *thick)
        if "protocol" in wanted:
            yield Pair("protocol", first, thick[1])


def with_rescan(scans: Sequence[Atlas], folder: Path) -> Sequence[Atlas]:
    """A person's two scans. Of a lone one, two are made; the second stays where its labels are."""
    if len(scans) > 1:
        return scans[:2]
    image, rng = read_image(scans[0].t1w), np.random.default_rng(list(scans[0].name.encode()))
    made = [replace(scans[0], t1w=folder / f"{scans[0].name}_{n}.nii") for n in (1, 2)]
    write_volume(made[0].t1w, visits.rescanned(image, rng))
    write_volume(made[1].t1w, visits.rescanned(image, rng, moved=False))
    return made


def measure(pair: Pair, person: str, atlas_dir: Path, workspace: Workspace) -> pd.DataFrame:
    *scans, mask = (workspace.scratch / f"sub-{person}_{name}.nii" for name in ("a", "b", "mask"))
    for path, volume in zip(
        (*scans, mask), (pair.baseline, pair.followup, pair.lesions), strict=True
    ):
        if volume:
            write_volume(path, volume)
    rows = change(
        scans,
        workspace.scratch / "out",
        lesion_masks=[None, pair.lesions and mask],
        atlas_dir=atlas_dir,
        nprocs=workspace.threads,
        work_dir=workspace.scratch,
        overwrite=True,
    )
    frame = pd.DataFrame(map(vars, rows)).assign(person=person, case=pair.case)
    return frame.assign(true_pct=frame["structure"].map(pair.true_pct).fillna(0))


def summarise(rows: pd.DataFrame) -> None:
    rescan = rows[rows["case"] == "rescan"].set_index(["person", "structure"])["change_pct"]
    rows = rows.join(rescan.rename("rescan_pct"), on=["person", "structure"])
    factors = 1 + rows[["change_pct", "rescan_pct"]] / 100
    rows["added_pct"] = 100 * (factors["change_pct"] / factors["rescan_pct"] - 1)
    if (swapped := rows["case"] == "swapped").any():
        worst = (factors[swapped].prod(axis=1) - 1).abs().max()
        print(f"Swapped, off the inverse: {worst:.4%}")
    rows = rows[~swapped]
    rows["miss_pct"] = (rows["change_pct"] - rows["true_pct"]).abs()
    rows["within"] = 100 * (rows["miss_pct"] <= 2 * rows["error_pct"])
    paper = rows[rows["structure"].isin([each.name for each in PAPER_STRUCTURES])]
    thalami = rows[rows["structure"].isin(_THALAMI)].assign(added=rows["added_pct"].abs())
    table = {
        "15 structures": paper.groupby("case")["miss_pct"].mean(),
        "each thalamus": thalami.groupby("case")["miss_pct"].mean(),
        "beyond the rescan": thalami.groupby("case")["added"].mean(),
        "both": rows[rows["structure"] == "Thalamus"].groupby("case")["miss_pct"].mean(),
        "error_pct": paper.groupby("case")["error_pct"].mean(),
        "within": paper.groupby("case")["within"].mean(),
        "same protocol": rows.groupby("case")["same_protocol"].mean(),
    }
    print(pd.DataFrame(table).round(2).to_string())
    print(f"Within twice error_pct, over all: {paper['within'].mean():.1f}% of {len(paper)}")
    kinds = rows.assign(kind=rows["structure"].str.replace("^(Left|Right)-", "one ", regex=True))
    by_kind = kinds[kinds["case"] == "rescan"].groupby("kind", sort=False)
    print(by_kind[["miss_pct", "error_pct"]].mean().round(2).to_string())
    lost = kinds[(kinds["true_pct"] < -0.6) & kinds["kind"].str.contains("Thal|Caud|Hipp")]
    sums = lost.groupby(["case", "kind"])[["added_pct", "true_pct"]].sum()
    if len(sums):
        print(
            "Recovered, %", (100 * sums["added_pct"] / sums["true_pct"]).unstack().round(), sep="\n"
        )


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--dataset", choices=("healthy", "atlases"), default="healthy")
    parser.add_argument(
        "--people", nargs="+", metavar="SUBJECT", help="default: those with a rescan"
    )
    parser.add_argument("--only", nargs="*", choices=EXPERIMENTS, default=EXPERIMENTS)
    parser.add_argument("--donor", default="lj19")
    parser.add_argument("--table", type=Path, help="write every row to this TSV file")
    args = parser.parse_args()
    subjects = by_subject(labelled_scans(args.data / args.dataset))
    rescanned = [subject for subject, scans in subjects.items() if len(scans) > 1]
    (donor,) = read_donors([args.data / "ms"], Selection(donors=(args.donor,), validate=False))
    frames = []
    with temporary_workspace(args.nprocs) as workspace:
        dictionary = build_dictionary(donor, Settings(), workspace)
        for person in args.people or rescanned or subjects:
            own = with_rescan(subjects[person], workspace.scratch)
            for pair in pairs(own, args.only, dictionary, workspace):
                frames.append(measure(pair, person, args.data / "atlases", workspace))
                print(person, pair.case, flush=True)
    rows = pd.concat(frames, ignore_index=True)
    if args.table:
        rows.to_csv(args.table, sep="\t", index=False)
    summarise(rows)


if __name__ == "__main__":
    main()
