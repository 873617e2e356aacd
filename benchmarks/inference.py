"""Do the intervals cover, and do the tests keep their level? Simulated studies say.

    python -m benchmarks.inference

Every study draws new people and donors, and goes through the product's own functions. Coverage is
counted among the intervals that are given. Exits 1 if any covers under 92%, or if any test rejects
over 7% of true nulls.
"""

import argparse
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.responses import LOADS_ML, MODELS, draw_cases, draw_scores, population
from bids_lesionsim.analysis import effects, loads
from bids_lesionsim.analysis.atrophy import recovered
from bids_lesionsim.analysis.crossed import ALPHA
from bids_lesionsim.analysis.rows import ALL, CASE, Scores

MIN_COVERED_PCT, MAX_FALSE_PCT = 92, 7
N_DONORS = (5, 10, effects.MIN_DONORS_OVER_LOADS, 25)
# People, how many of them have a second scan, and the share of segmentations that fail.
HOSTS = ((8, 3, 0.1), (4, 0, 0.0), (3, 0, 0.0))
N_COPIES = 4
N_PAIRS = 9000
KEY = ["table", "measure", "ml", "model", "variant"]
STATED = ("stated_loads", "stated_loads, no doses")
# The measures whose null hypothesis is true in a model.
NULLS = {
    "inert": (
        *("volume_bias_pct", "slope_pct_per_ml", "distance_slope_pct_per_mm", "delta_dice"),
        *("ratio_to_noise", "surface_ratio_to_noise", "abs_change_ratio", "dice"),
    ),
    "either way": (
        *("volume_bias_pct", "slope_pct_per_ml", "bias_over_sham_pct", "dice"),
        *("ratio_to_sham", "surface_ratio_to_sham", "abs_change_ratio", "surface_distance_ratio"),
    ),
}


def estimates(scores: Scores) -> pd.DataFrame:
    """The rows of every table that has intervals."""
    undosed = scores.take(scores.cases[scores.cases["dose_ml"].isna()])
    with_remedy = np.arange(len(scores.methods)).reshape(-1, 2).T
    tables = {
        STATED[0]: loads.at_stated_loads(scores),
        STATED[1]: loads.at_stated_loads(undosed),
        "doses": loads.doses(scores),
        "atrophy": recovered(scores).assign(measure="recovered_pct"),
        "effects": effects.effects(scores),
        "comparisons": effects.comparisons(scores, with_remedy),
        "fills": _fills(scores.whole_donor()),
    }
    return _keyed(tables)


def _fills(lesion: Scores) -> pd.DataFrame:
    """A surface's movement stands in for a fill's error. It is the more skewed of the two."""
    errors = pd.DataFrame(lesion["surface_distance_mm"][..., 0], columns=lesion.methods)
    long = lesion.cases[CASE].join(errors).melt(CASE, var_name="remedy", value_name="error_pct")
    table = effects.fills(lesion, long)
    return table.rename(columns={"remedy": "method"}).assign(structure=ALL)


def _keyed(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    names = {"stated_ml": "ml", "dose_ml": "ml", "recovered_pct": "estimate"}
    parts = [each.rename(columns=names).assign(table=n) for n, each in tables.items() if len(each)]
    rows = pd.concat(parts, ignore_index=True)
    code, methods = pd.factorize(rows["method"])
    model, _, variant = np.array([name.split("/") for name in methods], object)[code].T
    return rows.assign(model=model, variant=variant, ml=rows["ml"].fillna(0))


def truths(random: np.random.Generator) -> pd.Series:
    """What each estimate comes to in a very large study; at a stated load, at exactly that load."""

    def scored(at_ml: float | None = None) -> Scores:
        scores = draw_scores(population(random, N_PAIRS, at_ml), 1, 0, random)
        # With one person on paper, the pairs need no table of every person with every donor.
        return replace(scores, cases=scores.cases.assign(person=0))

    rows = estimates(scored())
    parts = [rows[~rows["table"].isin(STATED)]]
    for ml in loads.STATED_LOADS_ML:
        parts.append(_keyed(dict.fromkeys(STATED, loads.at_stated_loads(scored(ml)))))
    return pd.concat(parts).query("structure == @ALL").set_index(KEY)["estimate"].rename("truth")


def simulate(n_studies: int) -> pd.DataFrame:
    """Counts of intervals and tests, by the number of donors, table, measure and model."""
    random = np.random.default_rng(0)
    truth, parts = truths(random), []
    for n_donors, study in product(N_DONORS, range(n_studies)):
        n_people, n_rescans, failure_rate = HOSTS[study % len(HOSTS)]
        cases = draw_cases(n_people, n_rescans, random.choice(LOADS_ML, n_donors), random)
        rows = estimates(draw_scores(cases, N_COPIES, failure_rate, random)).join(truth, on=KEY)
        counts = rows[KEY].assign(
            donors=n_donors,
            estimates=rows["estimate"].notna(),
            given=rows["low"].notna(),
            covered=rows["truth"].between(rows["low"], rows["high"]),
            tested=rows["p"].notna(),
            rejected=rows["p"] < ALPHA,
        )
        parts.append(counts.groupby(["donors", *KEY]).sum())
    return pd.concat(parts).groupby(["table", "measure", "donors", "model"]).sum()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=60, help="for each number of donors")
    counts = simulate(parser.parse_args().studies)
    by_row = ["table", "measure", "donors"]
    covered = (100 * counts["covered"] / counts["given"]).groupby(by_row).min().unstack()
    totals = counts.groupby(by_row).sum()
    given = (100 * totals["given"] / totals["estimates"]).unstack()
    print(
        f"Intervals that cover, in the worst of {len(MODELS)} models (%); and how often given (%)"
    )
    print(pd.concat({"covered": covered, "given": given}, axis=1).round(1).to_string(na_rep="-"))
    nulls = counts[[measure in NULLS.get(model, ()) for _, measure, _, model in counts.index]]
    false = (100 * nulls["rejected"] / nulls["tested"]).dropna().groupby(by_row).max().unstack()
    print(f"\nTrue nulls rejected, in the worse model (%)\n{false.round(1).to_string()}")
    return int(covered.min(axis=None) < MIN_COVERED_PCT or false.max(axis=None) > MAX_FALSE_PCT)


if __name__ == "__main__":
    sys.exit(main())
