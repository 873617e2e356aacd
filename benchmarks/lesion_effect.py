"""What noise, shams, lesions and atrophy did to each method's volumes in a finished study."""

import argparse
from pathlib import Path

import pandas as pd

from bids_lesionsim.analysis.atrophy import recovered
from bids_lesionsim.analysis.rows import Scores, scored_rows, whole_donor
from bids_lesionsim.study.gather import read_results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--heavy-ml", type=float, default=30, help="a heavy donor places this much")
    parser.add_argument("--hosts", nargs="+", metavar="HOST", help="such as sub-1004_ses-1")
    args = parser.parse_args()
    results = read_results(args.out)
    rows = scored_rows(results)
    loads_ml = whole_donor(results.cases).groupby("donor").load_ml.mean()
    heavy_donors = loads_ml.index[loads_ml >= args.heavy_ml]
    rows = rows[rows.dose_ml.isna() & rows.host.isin(args.hosts or rows.host)]
    healthy = rows[rows.kind == "healthy"].groupby(["method", "host"]).dice.mean()
    print("Dice", healthy.groupby("method").agg(["count", "mean", "min"]).round(2), sep="\n")

    changed = rows[rows.kind.isin(["noise", "sham", "lesion"])]
    changed = changed.assign(change=changed.delta_volume_pct.abs())
    heavy = changed[changed.donor.isin(heavy_donors)].assign(kind=lambda r: r.kind + ", heavy")
    changes = pd.concat([changed, heavy]).groupby(["method", "kind"]).change
    print("Absolute volume change, %", changes.agg(["count", "mean", "max"]).round(3), sep="\n")
    scores = Scores.of(results)
    scores = scores.take(scores.cases[scores.cases.host.isin(rows.host)])
    shares = recovered(scores).pivot(index="structure", columns="method", values="recovered_pct")
    print("Atrophy recovered, %", shares.round(1), sep="\n")
    if len(results.fills):
        fills = results.fills.merge(rows[["host", "case", "kind", "donor"]].drop_duplicates())
        fills = fills[fills.kind == "lesion"]
        both = {"all": fills, "heavy": fills[fills.donor.isin(heavy_donors)]}
        errors = pd.DataFrame({n: f.groupby("remedy").error_pct.mean() for n, f in both.items()})
        print("Fill error under lesions, %", errors.round(3), sep="\n")


if __name__ == "__main__":
    main()
