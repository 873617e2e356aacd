"""A study's metrics joined with its cases: as rows, and as arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bids_lesionsim.analysis.metrics import COLUMNS
from bids_lesionsim.analysis.results import Results
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.segmenters.methods import parse_method

ALL = "all"  # the structure that stands for a case's mean over the structures
POOLED = "(pooled)"  # the database that stands for all of them
NAMES = tuple(structure.name for structure in PAPER_STRUCTURES)
CASE = ["host", "case"]


def scored_rows(results: Results) -> pd.DataFrame:
    """Each row of the metrics, with what is known of its case."""
    return results.metrics.merge(results.cases, on=CASE)


def whole_donor(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of lesion cases that take all of a donor's lesions."""
    return rows[(rows["kind"] == "lesion") & rows["dose_ml"].isna()]


@dataclass(frozen=True, eq=False)
class Scores:
    """`scores[metric]` has the axes case, method and structure, and is NaN where unknown."""

    cases: pd.DataFrame
    methods: tuple[str, ...]
    metrics: Mapping[str, Array]

    @classmethod
    def of(cls, results: Results) -> "Scores":
        cases = results.cases.reset_index(drop=True).astype({"dose_ml": float, "load_ml": float})
        rows = results.metrics.merge(cases[CASE].reset_index(names="position"), on=CASE)
        method, methods = pd.factorize(rows["method"])
        structure = pd.Index(NAMES).get_indexer(rows["structure"])
        values = np.full((len(COLUMNS), len(cases), len(methods), len(NAMES)), np.nan)
        values[:, rows["position"], method, structure] = rows[list(COLUMNS)].astype(float).T
        return cls(cases, tuple(methods), dict(zip(COLUMNS, values, strict=True)))

    def __getitem__(self, metric: str) -> Array:
        return self.metrics[metric]

    def take(self, cases: pd.DataFrame) -> "Scores":
        """The scores of some rows of `self.cases`."""
        metrics = {name: values[cases.index] for name, values in self.metrics.items()}
        return replace(self, cases=cases.reset_index(drop=True), metrics=metrics)

    def of_kind(self, kind: str) -> "Scores":
        return self.take(self.cases[self.cases["kind"] == kind])

    def whole_donor(self) -> "Scores":
        return self.take(whole_donor(self.cases))

    def healthy(self) -> "Scores":
        """The healthy cases' Dice by segmenter: a remedy only repeats its segmenter's."""
        healthy = self.of_kind("healthy")
        owners = pd.Index([parse_method(name).segmenter for name in self.methods])
        owner, segmenters = pd.factorize(owners)
        dice = np.full((len(healthy.cases), len(segmenters), len(NAMES)), np.nan)
        for method, segmenter in enumerate(owner):
            dice[:, segmenter] = np.fmax(dice[:, segmenter], healthy["dice"][:, method])
        return Scores(healthy.cases, tuple(segmenters), {"dice": dice})

    def by_database(self) -> dict[str, "Scores"]:
        return {str(name): self.take(cases) for name, cases in self.cases.groupby("database")}

    def overlaid(self) -> Array:
        """By case and structure: 1 if any method has a lesion in it, else 0, or NaN if unknown."""
        return np.fmax.reduce(self["overlaid"], axis=1, initial=np.nan)

    def columns(self) -> Iterator[tuple[str, str, tuple[slice, int, int]]]:
        """Each structure and method, and the index of their cases in any metric."""
        for s, structure in enumerate(NAMES):
            for m, method in enumerate(self.methods):
                yield structure, method, (slice(None), m, s)


def known(values: Array) -> Array:
    return values[~np.isnan(values)]


def mean_of_known(values: Array, axis: int) -> Array:
    """NaN where nothing is known, which `np.nanmean` would warn of."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)


def with_all(values: Array) -> Array:
    """Append the mean over structures, `ALL`, to the last axis."""
    return np.concatenate([values, mean_of_known(values, axis=-1)[..., None]], axis=-1)
