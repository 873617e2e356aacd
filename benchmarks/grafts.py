"""Checks the grafts of a finished study from its written files; exits 1 if a target is missed.

Contrast is measured afresh, and not as the graft defines it: the mean of each connected part of
the mask over the mean of all white matter 2 to 5 mm from it.
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bids_lesionsim.anatomy.tissue import GM, WM
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask
from bids_lesionsim.imaging.morphology import connected_parts, widen, within
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.simulation.dictionary import CENTRE_COLUMNS, LESIONS_FILE, SCAN_FILE, TABLE_FILE
from bids_lesionsim.simulation.measures import centre_mm, volume_mm3
from bids_lesionsim.simulation.preparation import TISSUE_FILE
from bids_lesionsim.tsv import read_table

_FLOOR_MM3 = 27
_SHELL_MM = 2.0, 5.0

# What was checked, the figure, and whether it meets the target.
Check = tuple[str, str, bool]


def measure_lesions(image: Image, mask: Mask, white: np.ndarray) -> pd.DataFrame:
    """The centre and contrast of each part of a mask that has white matter around it."""
    parts = connected_parts(mask, 26)
    rows = []
    for number, tight in parts.boxes():
        box = widen(tight, _SHELL_MM[1], mask.grid)
        lesion, values = parts.part(number, box), image.data[box]
        inner, outer = (within(lesion, distance).data for distance in _SHELL_MM)
        shell = outer & ~inner & white[box] & ~mask.data[box]
        if shell.any():
            contrast = values[lesion.data].mean() / values[shell].mean()
            rows.append([*centre_mm(lesion), volume_mm3(lesion), contrast])
    return pd.DataFrame(rows, columns=[*CENTRE_COLUMNS, "volume_mm3", "contrast"])


def nearest_contrasts(measured: pd.DataFrame, centres_mm: pd.DataFrame) -> np.ndarray:
    nearest = KDTree(measured[CENTRE_COLUMNS]).query(centres_mm)[1]
    return measured["contrast"].to_numpy()[nearest]


def measure_donor(folder: Path) -> pd.DataFrame:
    white = read_labels(folder / TISSUE_FILE).data == WM
    return measure_lesions(read_image(folder / SCAN_FILE), read_mask(folder / LESIONS_FILE), white)


def measure_host(
    out: OutputFolder, host: str, cases: pd.DataFrame, donors: dict[str, pd.DataFrame]
) -> Iterator[dict[str, object]]:
    """A row of figures for each of a host's cases but the healthy one."""
    healthy = read_image(out.image(host, "healthy"))
    tissue = read_labels(out.host_folder(host) / TISSUE_FILE).data
    for case in cases.query("kind != 'healthy'").to_dict("records"):
        image = read_image(out.root / case["t1w"])
        change = image.data - healthy.data
        row = case | {"same_grid": image.grid.matches(healthy.grid), "differs": change.any()}
        if case["kind"] == "noise":
            yield row
            continue
        mask = read_mask(out.root / case["mask"])
        weighted = read_image(out.blend_weights(host, case["case"])).data > 0
        rim = weighted & ~mask.data
        row |= {
            "changed_unweighted": np.count_nonzero(change[~weighted]),
            "weighted_off_tissue": np.count_nonzero(weighted & (tissue < GM)),
            "brighter_in_rim": np.count_nonzero(change[rim] > 0),
            "mask_ml": mask.volume_mm3 / 1000,
        }
        if case["kind"] == "lesion":
            table = read_table(out.lesion_table(host, case["case"]))
            listed = read_table(out.donor_folder(case["donor"]) / TABLE_FILE)
            row |= _fates(table, listed)
            placed = table.query("status == 'placed'")
            in_host = measure_lesions(image, mask, tissue == WM)
            in_host = in_host[in_host["volume_mm3"] > _FLOOR_MM3]
            donor_centres = placed[[f"donor_{column}" for column in CENTRE_COLUMNS]]
            row["before"] = nearest_contrasts(donors[case["donor"]], donor_centres)
            row["after"] = nearest_contrasts(in_host, placed[CENTRE_COLUMNS])
        yield row


def _fates(table: pd.DataFrame, listed: pd.DataFrame) -> dict[str, object]:
    eligible = table[table["donor_volume_mm3"] > _FLOOR_MM3]
    explained = (table["status"] == "placed") | table["reason"].notna()
    return {
        "accounted": list(table["lesion"]) == list(listed["lesion"]) and explained.all(),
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
        "with an empty mask": grafts["mask_ml"] == 0,
        "with a lesion not accounted for": ~lesions["accounted"].astype(bool),
    }.items():
        yield f"cases {name}", f"{faulty.sum()} of {len(faulty)}", not faulty.any()


def check_realism(cases: pd.DataFrame) -> Iterator[Check]:
    before, after = (np.concatenate(cases[side].tolist()) for side in ("before", "after"))
    medians = cases[["before", "after"]].map(np.median)
    faintest = medians["after"].max()
    yield "highest median contrast of a case (under 1)", f"{faintest:.3f}", faintest < 1
    shift = np.median(after) - np.median(before)
    figure = f"{np.median(before):.3f} to {np.median(after):.3f} in {len(after)} lesions"
    yield "median contrast, donor to host (within 0.03)", figure, abs(shift) <= 0.03
    worst = (medians["after"] - medians["before"]).abs().max()
    yield "  largest shift of one case's median", f"{worst:.3f}", worst <= 0.03
    error = np.median(np.abs(after - before))
    yield "  median shift of one lesion, unsigned", f"{error:.3f}", error <= 0.03
    brighter = int(cases["brighter_in_rim"].sum())
    yield "rim voxels brighter than the host", str(brighter), brighter == 0
    for donor, rows in cases.groupby("donor"):
        kept, placed = (rows[name] / rows["eligible_mm3"] for name in ("kept_mm3", "placed_mm3"))
        figure = f"{kept.mean():.0%}, worst {kept.min():.0%}; with growth {placed.mean():.0%}"
        yield f"eligible volume placed, {donor} (80%)", figure, kept.mean() >= 0.8


def check_doses(out: OutputFolder, doses: pd.DataFrame) -> Iterator[Check]:
    error = (doses["mask_ml"] / doses["dose_ml"] - 1).abs().max()
    yield f"largest error of {len(doses)} doses (10%)", f"{error:.1%}", error <= 0.1
    strays = 0
    for _, rows in doses.sort_values("dose_ml").groupby(["host", "donor"]):
        masks = (read_mask(out.root / path).data for path in rows["mask"])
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
    donors = {
        name: measure_donor(out.donor_folder(name)) for name in cases["donor"].dropna().unique()
    }
    figures = pd.DataFrame(
        row for host, rows in cases.groupby("host") for row in measure_host(out, host, rows, donors)
    )
    lesions = figures.query("kind == 'lesion'")
    whole, doses = lesions[lesions["dose_ml"].isna()], lesions[lesions["dose_ml"].notna()]
    chosen = whole[whole["donor"].str.contains(args.donors, regex=False)]

    checks = list(check_invariants(figures))
    checks += check_realism(chosen) if len(chosen) else [("cases of those donors", "0", False)]
    if len(doses):
        checks += check_doses(out, doses)
    if args.niftyreg_out:
        checks += check_routes(out, OutputFolder(args.niftyreg_out), whole)
    for name, figure, met in checks:
        print(f"{'ok' if met else 'MISS':5}{name:52}{figure}")
    return 0 if all(met for *_, met in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
