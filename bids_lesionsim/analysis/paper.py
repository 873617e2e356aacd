"""Every table of González-Villà et al. (2017), and the numbers behind its figures."""

import pandas as pd

from bids_lesionsim.analysis import accuracy, robustness
from bids_lesionsim.analysis.results import Results
from bids_lesionsim.analysis.rows import CASE, POOLED, Scores, paper_structures, whole_donor


def paper_tables(results: Results, scores: Scores) -> dict[str, pd.DataFrame]:
    """Of the paper's structures: pooled, and for each database where there are several."""
    scores = scores.only(paper_structures(results.structures))
    databases = scores.by_database()
    groups = {**(databases if len(databases) > 1 else {}), POOLED: scores}
    seed = results.provenance.settings.random_seed
    parts = {database: _one_database(part, seed) for database, part in groups.items()}
    tables = {
        "table1_hosts": _hosts(scores.cases),
        "table2_donors": _donors(scores.cases, results.lesions),
        "database_tests": accuracy.database_tests(scores.healthy()),
    }
    for name in parts[POOLED]:
        stacked = pd.concat({key: part[name] for key, part in parts.items()}, names=["database"])
        tables[name] = stacked.reset_index("database").reset_index(drop=True)
    return {f"paper_{name}": table for name, table in tables.items()}


def _one_database(scores: Scores, seed: int) -> dict[str, pd.DataFrame]:
    healthy, lesion = scores.healthy(), scores.whole_donor()
    method_tests = accuracy.method_tests(healthy)
    permutations = robustness.permutations(lesion, seed)
    dice_scores = robustness.scores(permutations, "delta_dice", lesion)
    volume_scores = robustness.scores(permutations, "delta_volume_mm3", lesion)
    return {
        "table3_dice": accuracy.dice_table(healthy, method_tests),
        "table4_dice_ranks": robustness.ranks(dice_scores),
        "table5_volume_ranks": robustness.ranks(volume_scores),
        "figure2_dice_scores": dice_scores,
        "figure3_changes": robustness.changes(lesion),
        "figure4_volume_scores": volume_scores,
        "figure5_overlaid": robustness.overlaid_tests(lesion, seed),
        "mean_changes": robustness.mean_changes(lesion),
        "lesion_counts": robustness.lesion_counts(lesion),
        "normality": robustness.normality(healthy, lesion),
        "method_tests": method_tests,
        "permutations": permutations,
        "correlations": robustness.correlations(lesion),
    }


def _hosts(cases: pd.DataFrame) -> pd.DataFrame:
    """Table 1: the hosts that were given lesions, or all of them if none was."""
    lesioned = cases[cases["kind"] == "lesion"]
    hosts = (lesioned if len(lesioned) else cases).drop_duplicates("host", ignore_index=True)
    return hosts.reindex(
        columns=["host", "person", "database", "age", "scanner", "shape", "voxel_mm"]
    )


def _donors(cases: pd.DataFrame, lesions: pd.DataFrame) -> pd.DataFrame:
    """Table 2: the lesions that show on the donors' T1w, before any was moved or dropped."""
    protocol = ["dataset", "scanner", "shape", "voxel_mm"]
    grafted = whole_donor(cases).drop_duplicates("donor")
    own = lesions.merge(grafted[CASE]).reindex(columns=["donor", "donor_volume_mm3"])
    sizes = own["donor_volume_mm3"].astype(float)
    donors = sizes[sizes > 0].groupby(own["donor"]).agg(["sum", "count", "min", "max"])
    donors["load_ml"] = donors["sum"] / 1000
    described = grafted.set_index("donor").reindex(columns=[f"donor_{name}" for name in protocol])
    donors = described.set_axis(protocol, axis=1).join(donors)
    return donors.groupby(protocol, dropna=False, as_index=False).agg(
        n_donors=("count", "size"),
        min_load_ml=("load_ml", "min"),
        max_load_ml=("load_ml", "max"),
        min_lesions=("count", "min"),
        max_lesions=("count", "max"),
        min_lesion_mm3=("min", "min"),
        max_lesion_mm3=("max", "max"),
    )
