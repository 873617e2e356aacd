"""Do the headline tests keep their promises? Simulated studies, through the product's functions.

    python -m benchmarks.inference

Every study draws new people and donors. The structures of a study are independent here, so each
structure of each method counts as one simulation. Exits 1 if a target is missed.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_lesionsim.analysis.crossed import ALPHA
from bids_lesionsim.analysis.effects import comparisons, effects
from bids_lesionsim.analysis.metrics import COLUMNS
from bids_lesionsim.analysis.rows import ALL, Scores
from bids_lesionsim.analysis.summary import analyse
from bids_lesionsim.imaging.grid import Array
from tests.analysis.made_up import NAMES, made_up_results

N_SIMULATIONS = 2000
N_METHODS = -(-N_SIMULATIONS // len(NAMES))
MAX_FALSE, MIN_COVERED, MIN_FOUND = 7, 92, 80
PLANTED_SES = 5
SKEWED_SES = 20  # an effect so large that its skew outweighs every other variation
LOAD_LOG_SD = 1.3  # 95% of loads then lie between 0.6 and 100 ml, around a median of 8


@dataclass(frozen=True)
class Design:
    n_people: int
    n_donors: int
    n_rescans: int = 0
    failure_rate: float = 0.0

    def cases(self) -> pd.DataFrame:
        """Whole-donor cases with both controls, and loads from 0.8 to 73 ml."""
        cases = made_up_results(
            n_people=self.n_people, n_donors=self.n_donors, n_rescans=self.n_rescans, methods=()
        ).cases
        loads_ml = np.geomspace(0.8, 73, self.n_donors)
        by_donor = dict(zip(cases["donor"].dropna().unique(), loads_ml, strict=True))
        return cases.assign(load_ml=cases["donor"].map(by_donor).fillna(0))


DESIGNS = {
    "4 x 25": Design(4, 25),
    "8 x 5": Design(8, 5),
    "unbalanced": Design(6, 10, n_rescans=3, failure_rate=0.2),
}
BETWEEN_METHODS = ("abs_change_ratio", "dice")
SIZE = "abs_change_pct"
UNTESTED = (SIZE, "excess_over_noise_pct", "excess_over_sham_pct")
RELATIVE = ("ratio_to_noise", "ratio_to_sham", "abs_change_ratio", SIZE)
MEASURES = (
    *("volume_bias_pct", "bias_over_sham_pct", "slope_pct_per_ml", "distance_slope_pct_per_mm"),
    *("ratio_to_noise", "ratio_to_sham", *UNTESTED, *BETWEEN_METHODS),
)


def simulate(
    design: Design, measure: str, effect: float, skewed: bool, n_methods: int, seed: int
) -> pd.DataFrame:
    """Estimates from studies whose true `measure` is `effect`, a logarithm if it is relative.

    A skewed effect is in proportion to each donor's load, which is log-normal.
    """
    random, cases = np.random.default_rng(seed), design.cases()
    shape = (len(cases), 2 * n_methods if measure in BETWEEN_METHODS else n_methods, len(NAMES))

    def draw(*unit: str) -> Array:
        codes = cases.groupby(list(unit), dropna=False).ngroup().to_numpy()
        return random.normal(size=(codes.max() + 1, *shape[1:]))[codes]

    # People, donors and single cases vary alike, and differently for lesions and each control.
    systematic, own = draw("person", "kind") + draw("donor", "kind"), random.normal(size=shape)
    is_noise = (cases["kind"] == "noise").to_numpy()
    systematic[is_noise] = np.sqrt(2) * draw("person")[is_noise]
    signed = systematic + own
    size = np.abs(signed) / np.sqrt(6 / np.pi)  # its mean is 1
    distance_mm = 10 + 3 * draw("donor") + random.normal(size=shape)
    share = np.exp(LOAD_LOG_SD * draw("donor") - LOAD_LOG_SD**2 / 2) if skewed else np.ones(shape)
    share[(cases["kind"] != "lesion").to_numpy()] = 0
    if measure in BETWEEN_METHODS:
        share[:, 1::2] = 0

    if measure in RELATIVE:
        change = size * (1 + np.expm1(effect) * share)
    elif measure == "slope_pct_per_ml":
        change = (effect * share + 0.1 * systematic) * cases[["load_ml"]].to_numpy()[
            ..., None
        ] + own
    elif measure == "distance_slope_pct_per_mm":
        change = 20 + signed + effect * share * distance_mm
    else:
        change = (size if "excess" in measure else signed) + effect * share
    change[random.random(shape) < design.failure_rate] = np.nan
    return pd.concat(_estimates(cases, change, distance_mm, measure), ignore_index=True)


def _estimates(
    cases: pd.DataFrame, change: Array, distance_mm: Array, measure: str
) -> Iterator[pd.DataFrame]:
    estimate, step = (comparisons, 2) if measure in BETWEEN_METHODS else (effects, N_METHODS)
    for first in range(0, change.shape[1], step):
        part = np.s_[:, first : first + step]
        metrics = dict.fromkeys(COLUMNS, change[part] * np.nan)
        metrics.update(delta_volume_pct=change[part], dice=change[part])
        metrics.update(lesion_distance_mm=distance_mm[part])
        methods = tuple(str(first + i) for i in range(change[part].shape[1]))
        table = estimate(Scores(cases, methods, metrics, tuple(NAMES)))
        yield table[(table["measure"] == measure) & (table["structure"] != ALL)]


def calibration(design: Design, measure: str) -> dict[str, float]:
    """Percentages of the simulations."""

    def run(effect: float, skewed: bool, seed: int) -> tuple[pd.Series, pd.Series]:
        table = simulate(design, measure, effect, skewed, N_METHODS, seed)[:N_SIMULATIONS]
        truth = np.exp(effect) if measure in RELATIVE else effect
        events = {
            "covered": (table["low"] <= truth) & (truth <= table["high"]),
            "overstated": table["low"] > truth,
            "rejected": np.nan if measure in UNTESTED else table["p"] < ALPHA,
        }
        return table["estimate"], 100 * pd.DataFrame(events).mean()

    estimates, null = run(0, skewed=False, seed=1)
    true_se = (np.log(estimates) if measure in RELATIVE else estimates).std()
    _, planted = run(PLANTED_SES * true_se, skewed=False, seed=2)
    _, skewed = run(SKEWED_SES * true_se, skewed=True, seed=3)
    return {
        "false": null["rejected"],
        "covered": planted["covered"],
        "found": planted["rejected"],
        "skewed_covered": skewed["covered"],
        "skewed_overstated": skewed["overstated"],
        "skewed_found": skewed["rejected"],
    }


def false_in_any_structure(design: Design) -> float:
    """The percentage of null studies that claim a bias in some structure, after correction."""
    table = simulate(design, "volume_bias_pct", 0, False, N_SIMULATIONS, seed=4)
    return 100 * (table.groupby("method")["p_adjusted"].min() < ALPHA).mean()


def main() -> int:
    rows = {
        (name, measure): calibration(design, measure)
        for name, design in DESIGNS.items()
        for measure in MEASURES
    }
    table = pd.DataFrame(rows).T
    print(table.round(1).to_string())
    corrected = pd.Series({name: false_in_any_structure(each) for name, each in DESIGNS.items()})
    print(f"\nA false bias in any of 15 structures, % of studies:\n{corrected.to_string()}")

    results = made_up_results(n_people=20, n_donors=50, databases=("a", "b"))
    start = time.process_time()
    analyse(results)
    print(f"\n1,000 lesion cases, controls, 3 methods: {time.process_time() - start:.1f} s of CPU")
    return int(
        max(table["false"].max(), corrected.max()) > MAX_FALSE
        or table["covered"].min() < MIN_COVERED
        or table["found"].min() < MIN_FOUND
    )


if __name__ == "__main__":
    sys.exit(main())
