"""The paper's section 3.1: how well each segmenter labels the healthy scans."""

from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from bids_lesionsim.analysis import classic
from bids_lesionsim.analysis.crossed import ALPHA
from bids_lesionsim.analysis.rows import ALL, Scores, known
from bids_lesionsim.imaging.grid import Array

_RANK_SUM = ["other", "n", "n_other", *classic.Outcome._fields]


def dice_table(healthy: Scores, tests: pd.DataFrame) -> pd.DataFrame:
    """Table 3. `tests` are the `method_tests` of the same scans."""
    differing = tests[tests["p"] < ALPHA]
    rows = []
    for structure, dice in _dice(healthy).items():
        hosts = pd.DataFrame(dice, dtype=float)
        counts, means, sds = hosts.count(), hosts.mean(), hosts.std()
        pairs = differing.loc[differing["structure"] == structure, ["method", "other"]].to_numpy()
        n_rivals = means.count() - 1
        for method, mean in means.items():
            best = mean == means.max()
            significantly = best and 0 < n_rivals == (pairs == method).sum()
            rows.append((structure, method, counts[method], mean, sds[method], best, significantly))
    columns = ["structure", "method", "n", "mean", "sd", "best", "significantly_best"]
    return pd.DataFrame(rows, columns=columns)


def method_tests(healthy: Scores) -> pd.DataFrame:
    rows = [
        (structure, *test) for structure, dice in _dice(healthy).items() for test in _pairwise(dice)
    ]
    return pd.DataFrame(rows, columns=["structure", "method", *_RANK_SUM])


def database_tests(healthy: Scores) -> pd.DataFrame:
    dice = {database: _dice(part) for database, part in healthy.by_database().items()}
    rows = [
        (structure, method, *test)
        for structure in (*healthy.names, ALL)
        for method in healthy.methods
        for test in _pairwise({database: dice[database][structure][method] for database in dice})
    ]
    return pd.DataFrame(rows, columns=["structure", "method", "database", *_RANK_SUM])


def _dice(healthy: Scores) -> dict[str, dict[str, Array]]:
    """Every host's Dice, by structure and then by segmenter."""
    return {
        structure: dict(zip(healthy.methods, dice, strict=True))
        for structure, dice in zip(
            (*healthy.names, ALL), healthy.with_all(healthy["dice"]).T, strict=True
        )
    }


def _pairwise(groups: Mapping[str, Array]) -> list[tuple[object, ...]]:
    return [
        (name, other, len(known(first)), len(known(second)), *classic.rank_sum(first, second))
        for (name, first), (other, second) in combinations(groups.items(), 2)
    ]
