"""Simulated studies for `benchmarks.inference`: who is drawn, and how their volumes respond.

Loads are the drawn lesion volumes of the 30 Ljubljana patients (Lesjak et al., Neuroinformatics,
doi:10.1007/s12021-017-9348-7, CC BY). Sizes and spreads follow `fusion` on real hosts and donors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_lesionsim.analysis.rows import Scores
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.study.design import DEFAULT_LOADS_ML
from bids_lesionsim.tsv import read_table

LOADS_ML = read_table(Path(__file__).with_name("ljubljana_loads.tsv"))["drawn_ml"].to_numpy()
STRUCTURES = ("a", "b", "c", "d")
_PLACED_SHARE = (0.55, 0.85)
_NOISE_PCT = 0.05


@dataclass(frozen=True)
class Draws:
    """Standard normal effects by case, method and structure. `load` is in tens of drawn ml."""

    load: Array
    donor: Array
    person: Array
    pair: Array
    heavy_tailed: Array  # `pair`, as a draw from t with 4 degrees of freedom


def _skewed(normal: Array, log_sd: float) -> Array:
    return np.exp(log_sd * normal - log_sd**2 / 2)


def _varied(d: Draws) -> Array:
    return _skewed(d.donor, 0.5) * _skewed(d.person, 0.4) + 0.5 * d.pair


def _either_way(d: Draws) -> Array:
    return 0.2 * d.load * (d.donor + d.person + d.heavy_tailed)


# The volume change in per cent, before noise.
MODELS: dict[str, Callable[[Draws], Array]] = {
    "inert": lambda d: 0 * d.pair,
    "either way": _either_way,
    "linear": lambda d: -0.5 * d.load * (1 + 0.3 * (d.donor + d.person + d.pair)),
    "saturating": lambda d: -0.5 * np.sqrt(d.load) * _varied(d),
    "accelerating": lambda d: -0.5 * d.load**1.5 * _varied(d),
    "donor's curve": lambda d: (
        -0.5 * d.load ** (1 + 0.4 * np.tanh(d.donor)) * _skewed(d.donor, 0.8) * (1 + 0.5 * d.pair)
        * _skewed(d.person, 0.3)
    ),
    "contact": lambda d: (
        -0.2 * (d.load + 3 * (np.log(d.load) + d.donor + 0.5 * d.person > 0.7)) * (1 + 0.5 * d.pair)
    ),
    "frail hosts": lambda d: (
        0.5 * d.load * _skewed(d.person, 0.8) * (1 + 0.5 * d.donor + d.heavy_tailed)
    ),
}  # fmt: skip


def draw_cases(n_people: int, n_rescans: int, loads_ml: Array, random) -> pd.DataFrame:
    """Every host with every donor."""
    people = [*range(n_people), *range(n_rescans)]
    hosts = pd.DataFrame({"host": range(len(people)), "person": people})
    return _with_controls(hosts.merge(_grafts(loads_ml, random), how="cross"))


def population(random, n: int, at_ml: float | None = None) -> pd.DataFrame:
    """Independent pairs of a host and a donor, whose means are the truth."""
    grafts = _grafts(np.resize(LOADS_ML, n), random)
    if at_ml:
        grafts = grafts[grafts["dose_ml"].isna()].assign(drawn_ml=at_ml)
    return _with_controls(grafts.assign(host=grafts["donor"], person=grafts["donor"]))


def _grafts(loads_ml: Array, random) -> pd.DataFrame:
    shares = random.uniform(*_PLACED_SHARE, len(loads_ml))
    rows = [
        (donor, f"{donor}x{dose}", dose, placed, placed / share)
        for donor, (load, share) in enumerate(zip(loads_ml, shares, strict=True))
        for dose, placed in [(np.nan, load * share), *((ml, ml) for ml in DEFAULT_LOADS_ML)]
        if placed <= load * share
    ]
    table = pd.DataFrame(rows, columns=["donor", "case", "dose_ml", "load_ml", "drawn_ml"])
    return table.assign(kind="lesion", donor_person=table["donor"])


def _with_controls(lesion: pd.DataFrame) -> pd.DataFrame:
    sham = lesion[lesion["dose_ml"].isna()].assign(kind="sham", case="sham")
    hosts = lesion.drop_duplicates("host")[["host", "person"]]
    controls = [hosts.assign(kind=kind, case=kind) for kind in ("noise", "atrophy")]
    return pd.concat([lesion, sham, *controls], ignore_index=True)


def draw_scores(cases: pd.DataFrame, n_copies: int, failure_rate: float, random) -> Scores:
    """Each model stands for `n_copies` independent segmenters, each followed by a remedy."""
    shape = (len(MODELS), n_copies, 2, len(STRUCTURES))

    def effect(*unit: str) -> Array:
        """Half of its variance is shared by a segmenter's structures and with its remedy."""
        codes = cases.groupby(list(unit), dropna=False).ngroup().to_numpy()
        n = codes.max() + 1
        shared, own = random.normal(size=(n, *shape[:2], 1, 1)), random.normal(size=(n, *shape))
        return ((shared + own) / np.sqrt(2))[codes]

    def column(values: pd.Series) -> Array:
        return values.to_numpy()[:, None, None, None, None]

    def noise() -> Array:
        return random.normal(size=person.shape)

    def draws() -> list[Array]:
        pair, spread = (
            effect("host", "donor"),
            random.chisquare(4, (cases["host"].nunique(), *shape)),
        )
        tails = pair / np.sqrt(spread / 4)[pd.factorize(cases["host"])[0]]
        return [effect("donor"), effect("person"), pair, tails]

    load, kind = column(cases["drawn_ml"].fillna(10)) / 10, column(cases["kind"])
    donor, person, pair, _ = effects = draws()
    lesions = np.stack(
        [
            model(Draws(load[:, 0], *(each[:, m] for each in effects)))
            for m, model in enumerate(MODELS.values())
        ],
        axis=1,
    )
    # A remedy halves a bias. In the first two models there is none, and it does nothing.
    lesions[:, 2:, :, 1] /= 2
    shams = _either_way(Draws(load, *draws()))
    # Most hosts show much the same share of the atrophy, and a few show far less.
    atrophy = -5 * (1 - 0.2 * _skewed(person, 0.7) + 0.05 * noise())
    change = np.select(
        [kind == "lesion", kind == "sham", kind == "atrophy"], [lesions, shams, atrophy]
    )
    change += _NOISE_PCT * _skewed(effect("person"), 0.4) * noise()
    moved = np.abs(change) * _skewed(noise(), 0.3) + 0.05
    delta_dice = 0.05 * noise() - 0.1 * np.abs(lesions) * (1 + person)
    metrics = {
        "delta_volume_pct": change,
        "true_delta_volume_pct": -5.0 * (kind == "atrophy") + 0 * change,
        "surface_distance_mm": 0.03 * moved,
        "agreement_dice": 100 - moved,
        "delta_dice": delta_dice,
        "dice": 88 + delta_dice,
        "lesion_distance_mm": np.maximum(6 - 3 * np.log(load) - 2 * donor + pair, 0),
    }
    failed = random.random((*change.shape[:-1], 1)) < failure_rate
    metrics = {
        name: np.where(failed, np.nan, values).reshape(len(cases), -1, len(STRUCTURES))
        for name, values in metrics.items()
    }
    methods = [f"{m}/{n}/{v}" for m in MODELS for n in range(n_copies) for v in ("plain", "remedy")]
    return Scores(cases, tuple(methods), metrics, STRUCTURES)
