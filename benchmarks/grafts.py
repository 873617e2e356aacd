"""Checks the grafts of a finished study from its written files; exits 1 if a check fails.

A profile is the mean brightness in shells 1 mm thick, from 2 mm inside the lesions to 4 mm outside
them, where CSF is left out. It is on the tissue scale: the scan's medians of CSF, grey and white
matter are 0, 0.5 and 1. It is taken around the lesions that are placed, in the donor and the case.
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt, mean
from scipy.spatial import KDTree

from bids_lesionsim.anatomy.tissue import CSF, GM, WM
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask, read_voxels
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.simulation.dictionary import (
    CENTRE_COLUMNS,
    DRAWN_FILE,
    LESIONS_FILE,
    SCAN_FILE,
    TABLE_FILE,
)
from bids_lesionsim.simulation.measures import centre_mm
from bids_lesionsim.simulation.preparation import TISSUE_FILE
from bids_lesionsim.tsv import read_table

_FLOOR_MM3 = 27
# The largest gap in a published profile, and a little more.
_MOST_GAP = 0.07
_SHELL_EDGES_MM = np.array([-2, -1, 0, 1, 2, 3, 4])

# What was checked, the figure, and whether it passes.
Check = tuple[str, str, bool]


def tissue_scale(image: Image, tissue: Array) -> tuple[list[float], list[float]]:
    """The points that `np.interp` needs. The outer two continue the lines beyond the medians."""
    csf, grey, white = (float(np.median(image.data[tissue == each])) for each in (CSF, GM, WM))
    return [2 * csf - grey, csf, grey, white, 3 * white - 2 * grey], [-0.5, 0, 0.5, 1, 2]


def profile(
    image: Image, mask: Mask, tissue: Array, scale: tuple[list[float], list[float]]
) -> Array:
    box = mask.grid.box_around(mask.data, _SHELL_EDGES_MM[-1] + 1)
    inside, spacing_mm = mask.data[box], mask.grid.spacing_mm
    outward, inward = (distance_transform_edt(side, spacing_mm) for side in (~inside, inside))
    shells = np.digitize(np.where(inside, 0.01 - inward, outward - 0.01), _SHELL_EDGES_MM)
    shells[~inside & (tissue[box] < GM)] = 0
    return np.asarray(mean(np.interp(image.data[box], *scale), shells, range(1, 7)))


def donor_profile(folder: Path) -> Array:
    image, tissue = read_image(folder / SCAN_FILE), read_labels(folder / TISSUE_FILE).data
    numbers, drawn = read_voxels(folder / LESIONS_FILE)[0], read_voxels(folder / DRAWN_FILE)[0] > 0
    eligible = read_table(folder / TABLE_FILE).query(f"volume_mm3 > {_FLOOR_MM3}")["lesion"]
    mask = Mask(np.isin(numbers, eligible), image.grid)
    return profile(image, mask, tissue, tissue_scale(image, tissue * ~drawn))


def left_share(mask: Mask, brain: Mask) -> float:
    x_mm = mask.grid.to_world(np.argwhere(mask.data))[:, 0]
    return float(np.mean(x_mm < centre_mm(brain)[0]))


def measure_host(out: OutputFolder, host: str, cases: pd.DataFrame) -> Iterator[dict[str, object]]:
    """A row of figures for each of a host's noise, sham and lesion cases."""
    healthy = read_image(out.image(host, "healthy"))
    tissue = read_labels(out.host_folder(host) / TISSUE_FILE).data
    scale, brain = tissue_scale(healthy, tissue), Mask(tissue > 0, healthy.grid)
    for case in cases.query("kind in ('noise', 'sham', 'lesion')").to_dict("records"):
        image = read_image(out.root / case["t1w"])
        change = image.data - healthy.data
        row = case | {"same_grid": image.grid.matches(healthy.grid), "differs": change.any()}
        if case["kind"] == "noise":
            yield row
            continue
        mask = read_mask(out.root / case["mask"])
        weighted = read_image(out.blend_weights(host, case["case"])).data > 0
        drawn = read_mask(out.drawn_mask(host, case["case"]))
        row |= {
            "changed_unweighted": np.count_nonzero(change[~weighted]),
            "weighted_off_tissue": np.count_nonzero(weighted & (tissue < GM)),
            "brighter": np.count_nonzero(change > 0),
            "undrawn": np.count_nonzero(mask.data & ~drawn.data),
            "drawn_on_csf": np.mean(tissue[drawn.data] == CSF),
            "left_share": left_share(mask, brain),
            "mask_ml": mask.volume_mm3 / 1000,
        }
        if case["kind"] == "lesion":
            table = read_table(out.lesion_table(host, case["case"]))
            listed = read_table(out.donor_folder(case["donor"]) / TABLE_FILE)
            row |= _fates(table, listed)
            if pd.isna(case["dose_ml"]):
                row["profile"] = profile(image, mask, tissue, scale)
        yield row


def _fates(table: pd.DataFrame, listed: pd.DataFrame) -> dict[str, object]:
    eligible = table[table["donor_volume_mm3"] > _FLOOR_MM3]
    explained = (table["status"] == "placed") | table["reason"].notna()
    return {
        "accounted": list(table["lesion"]) == list(listed["lesion"]) and explained.all(),
        "donor_drawn_ml": table["donor_drawn_mm3"].sum() / 1000,
        "eligible_mm3": eligible["donor_volume_mm3"].sum(),
        "placed_mm3": eligible["placed_volume_mm3"].sum(),
        # A lesion that the warp enlarges must not hide the loss of another.
        "kept_mm3": eligible[["donor_volume_mm3", "placed_volume_mm3"]].min(axis=1).sum(),
    }


def check_invariants(figures: pd.DataFrame) -> Iterator[Check]:
    grafts, lesions = figures.query("kind != 'noise'"), figures.query("kind == 'lesion'")
    for name, faulty in {
        "off the host's grid": ~figures["same_grid"],
        "equal to the healthy case": ~figures["differs"],
        "changed where the weight is zero": grafts["changed_unweighted"] > 0,
        "with weight on CSF or outside the brain": grafts["weighted_off_tissue"] > 0,
        "with a placed voxel outside the user's mask": grafts["undrawn"] > 0,
        "with an empty mask": grafts["mask_ml"] == 0,
        "with a lesion not accounted for": ~lesions["accounted"].astype(bool),
    }.items():
        yield f"cases {name}", f"{faulty.sum()} of {len(faulty)}", not faulty.any()


def check_realism(out: OutputFolder, cases: pd.DataFrame) -> Iterator[Check]:
    brighter = int(cases["brighter"].sum())
    yield "voxels brighter than the host", str(brighter), brighter == 0
    for donor, rows in cases.groupby("donor"):
        real, grafted = (
            donor_profile(out.donor_folder(str(donor))),
            np.stack(rows["profile"].tolist()),
        )
        gaps = grafted.mean(axis=0) - real
        figure = " ".join(f"{gap:+.3f}" for gap in gaps)
        figure += f"; worst host {np.abs(grafted - real).max():.3f}; donor {real.round(2)}"
        yield (
            f"profile less the donor's, {donor} ({_MOST_GAP})",
            figure,
            np.abs(gaps).max() <= _MOST_GAP,
        )
        carried = (rows["drawn_ml"] / rows["donor_drawn_ml"]).mean()
        figure = f"{carried:.0%}, of which {rows['drawn_on_csf'].mean():.0%} on CSF"
        yield f"drawn volume carried, {donor} (80%)", figure, carried >= 0.8
        kept, placed = (rows[name] / rows["eligible_mm3"] for name in ("kept_mm3", "placed_mm3"))
        figure = f"{kept.mean():.0%}, worst {kept.min():.0%}; with growth {placed.mean():.0%}"
        yield f"eligible volume placed, {donor} (80%)", figure, kept.mean() >= 0.8


def check_doses(out: OutputFolder, doses: pd.DataFrame, whole: pd.DataFrame) -> Iterator[Check]:
    error = (doses["mask_ml"] / doses["dose_ml"] - 1).abs().max()
    yield f"largest error of {len(doses)} doses (10%)", f"{error:.1%}", error <= 0.1
    pairs = doses.merge(whole, on=["host", "donor"], suffixes=("", "_whole"))
    lean = 100 * (pairs["left_share"] - pairs["left_share_whole"]).abs().max()
    yield "largest shift of a dose's share on the left (15)", f"{lean:.1f} points", lean <= 15
    strays = 0
    for _, rows in doses.sort_values("dose_ml").groupby(["host", "donor"]):
        for path_of in out.lesion_mask, out.drawn_mask:
            masks = (read_mask(path).data for path in map(path_of, rows["host"], rows["case"]))
            strays += sum(np.count_nonzero(small & ~large) for small, large in pairwise(masks))
    yield "voxels of a dose that the next one lacks", str(strays), strays == 0


def check_routes(out: OutputFolder, other: OutputFolder, whole: pd.DataFrame) -> Iterator[Check]:
    distances_mm: list[float] = []
    for host, case in whole[["host", "case"]].itertuples(index=False):
        if other.lesion_table(host, case).exists():
            ours, theirs = (read_table(f.lesion_table(host, case)) for f in (out, other))
            distances_mm += _distances_mm(ours, theirs)
    median_mm = np.median(distances_mm)
    figure = f"{median_mm:.2f} mm over {len(distances_mm)} lesions"
    yield "median distance between the routes (3 mm)", figure, median_mm <= 3


def _distances_mm(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[float]:
    """Lesions are paired by their place in the donor: other tissue classes number them anew."""
    ours, theirs = (table.query("status == 'placed'") for table in (ours, theirs))
    if ours.empty or theirs.empty:
        return []
    in_donor = [f"donor_{column}" for column in CENTRE_COLUMNS]
    apart_mm, partner = KDTree(theirs[in_donor]).query(ours[in_donor])
    offsets_mm = ours[CENTRE_COLUMNS].to_numpy() - theirs[CENTRE_COLUMNS].to_numpy()[partner]
    return np.linalg.norm(offsets_mm[apart_mm <= 2], axis=1).tolist()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="an output folder, after the group level")
    parser.add_argument("niftyreg_out", type=Path, nargs="?", help="the same, by NiftyReg")
    parser.add_argument("--donors", default="lj", help="realism is checked where a label has this")
    args = parser.parse_args()

    out = OutputFolder(args.out)
    cases = read_table(out.group / "cases.tsv")
    figures = pd.DataFrame(
        row for host, rows in cases.groupby("host") for row in measure_host(out, host, rows)
    )
    lesions = figures.query("kind == 'lesion'")
    whole, doses = lesions[lesions["dose_ml"].isna()], lesions[lesions["dose_ml"].notna()]
    chosen = whole[whole["donor"].str.contains(args.donors, regex=False)]

    checks = list(check_invariants(figures))
    checks += check_realism(out, chosen) if len(chosen) else [("cases of those donors", "0", False)]
    if len(doses):
        checks += check_doses(out, doses, whole)
    if args.niftyreg_out:
        checks += check_routes(out, OutputFolder(args.niftyreg_out), whole)
    for name, figure, met in checks:
        print(f"{'ok' if met else 'MISS':5}{name:52}{figure}")
    return 0 if all(met for *_, met in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
