"""The paper's section 3.2: how much each method moves when a whole donor's lesions are added."""

from itertools import combinations

import numpy as np
import pandas as pd

from bids_lesionsim.analysis import classic
from bids_lesionsim.analysis.rows import Scores, known, mean_of_known
from bids_lesionsim.imaging.grid import Array

CHANGES = ("delta_dice", "delta_volume_mm3")


def normality(healthy: Scores, lesion: Scores) -> pd.DataFrame:
    samples = {"healthy_dice": (healthy, "dice"), **{name: (lesion, name) for name in CHANGES}}
    rows = []
    for measure, (scores, metric) in samples.items():
        for structure, method, column in scores.columns():
            values = known(scores[metric][column])
            rows.append((structure, method, measure, len(values), *classic.normality(values)))
    columns = ["structure", "method", "measure", "n", *classic.Outcome._fields]
    return pd.DataFrame(rows, columns=columns)


def correlations(lesion: Scores) -> pd.DataFrame:
    """Of the placed load with each change, signed and absolute."""
    load_ml, rows = lesion.cases["load_ml"].to_numpy(), []
    for name in CHANGES:
        for measure, values in (name, lesion[name]), (f"abs_{name}", np.abs(lesion[name])):
            for structure, method, column in lesion.columns():
                test = classic.correlation(load_ml, values[column])
                rows.append((structure, method, measure, len(known(values[column])), *test))
    return pd.DataFrame(rows, columns=["structure", "method", "measure", "n", "r", "p", "note"])


def permutations(lesion: Scores, seed: int) -> pd.DataFrame:
    """Paired tests of the absolute changes: `method` minus `other`."""
    rows = []
    for measure in CHANGES:
        changes = dict(zip(lesion.methods, np.abs(lesion[measure]).swapaxes(0, 1), strict=True))
        for method, other in combinations(lesion.methods, 2):
            differences = changes[method] - changes[other]
            tests = classic.paired_permutations(differences, seed)
            rows += [
                (structure, measure, method, other, len(known(column)), *test)
                for structure, column, test in zip(lesion.names, differences.T, tests, strict=True)
            ]
    columns = ["structure", "measure", "method", "other", "n", "difference", "p", "note"]
    return pd.DataFrame(rows, columns=columns)


def scores(tests: pd.DataFrame, measure: str, lesion: Scores) -> pd.DataFrame:
    """Figures 2 and 4: significant wins less losses, over the number of methods compared."""
    balances: dict[str, dict[str, float]] = {structure: {} for structure in lesion.names}
    for test in tests[tests["measure"] == measure].dropna(subset="p").itertuples():
        moves_more = classic.Outcome(test.difference, test.p).verdict
        balance = balances[test.structure]
        balance[test.method] = balance.get(test.method, 0) - moves_more
        balance[test.other] = balance.get(test.other, 0) + moves_more
    methods = lesion.methods
    untested = classic.TOO_FEW.note if len(methods) > 1 else "no other method to compare with"
    rows = [
        (structure, method, balance[method] / len(balance), "")
        if method in balance
        else (structure, method, np.nan, untested)
        for structure, balance in balances.items()
        for method in methods
    ]
    return pd.DataFrame(rows, columns=["structure", "method", "score", "note"])


def ranks(scores: pd.DataFrame) -> pd.DataFrame:
    """Tables 4 and 5, from the scores of Figures 2 and 4."""
    table = scores.groupby("method", sort=False, as_index=False).agg(
        mean=("score", "mean"), sd=("score", "std"), note=("note", "max")
    )
    table.insert(0, "rank", np.nan)
    ranked = table.dropna(subset="sd")
    if len(ranked):
        means, sds = ranked["mean"].to_numpy(), ranked["sd"].to_numpy()
        table.loc[ranked.index, ["rank"]] = classic.ranks(means, sds)[:, None]
        table.loc[ranked.index, "note"] = ""
    return table.sort_values("mean", ascending=False, kind="stable")


def changes(lesion: Scores) -> pd.DataFrame:
    """The boxes of Figure 3, and of its counterpart for volumes."""
    rows = []
    for measure in CHANGES:
        for structure, method, column in lesion.columns():
            for overlaid in 0, 1:
                values = known(lesion[measure][column][lesion["overlaid"][column] == overlaid])
                if len(values):
                    box = np.percentile(values, [0, 25, 50, 75, 100])
                    rows.append((structure, method, measure, overlaid, *_described(values), *box))
    columns = ["structure", "method", "measure", "overlaid", "n", "mean", "sd"]
    return pd.DataFrame(rows, columns=[*columns, "min", "q1", "median", "q3", "max"])


def mean_changes(lesion: Scores) -> pd.DataFrame:
    """Over the cases, of each one's absolute change averaged over the structures."""
    rows = [
        (method, measure, *_described(known(mean_of_known(np.abs(lesion[measure][:, m]), axis=1))))
        for measure in CHANGES
        for m, method in enumerate(lesion.methods)
    ]
    return pd.DataFrame(rows, columns=["method", "measure", "n", "mean", "sd"])


def overlaid_tests(lesion: Scores, seed: int) -> pd.DataFrame:
    """Figure 5: absolute volume change with a lesion in the structure, against without."""
    rows = []
    for structure, method, column in lesion.columns():
        change = np.abs(lesion["delta_volume_mm3"][column])
        hit, clear = (known(change[lesion["overlaid"][column] == state]) for state in (1, 0))
        test = classic.unpaired_permutation(hit, clear, seed)
        groups = len(hit), len(clear), *(float(mean_of_known(each, 0)) for each in (hit, clear))
        rows.append((structure, method, *groups, test.p, test.verdict, test.note))
    columns = ["structure", "method", "n_overlaid", "n_clear", "overlaid_mm3", "clear_mm3"]
    return pd.DataFrame(rows, columns=[*columns, "p", "score", "note"])


def lesion_counts(lesion: Scores) -> pd.DataFrame:
    """How many images have a lesion in each structure, of those for which that is known."""
    overlaid = lesion.overlaid()
    return pd.DataFrame(
        {
            "structure": lesion.names,
            "n_overlaid": (overlaid == 1).sum(axis=0),
            "n_cases": (~np.isnan(overlaid)).sum(axis=0),
        }
    )


def _described(values: Array) -> tuple[int, float, float]:
    sample = pd.Series(values)
    return len(sample), sample.mean(), sample.std()
