"""A study's metrics joined with its cases: as rows, and as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bids_lesionsim.analysis.metrics import COLUMNS
from bids_lesionsim.analysis.results import Results
from bids_lesionsim.analysis.sums import summed
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure, Sum, sums_of
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.segmenters.methods import parse_method

ALL = "all"  # the structure that stands for a case's mean over the structures
POOLED = "(pooled)"  # the database that stands for all of them
CASE = ["host", "case"]
LOAD_KINDS = {"drawn_ml": "drawn", "load_ml": "placed"}


def scored_rows(results: Results) -> pd.DataFrame:
    """Each row of the metrics, with what is known of its case."""
    return results.metrics.merge(results.cases, on=CASE)


def whole_donor(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of lesion cases that take all of a donor's lesions."""
    return rows[(rows["kind"] == "lesion") & rows["dose_ml"].isna()]


def load_column(cases: pd.DataFrame) -> str:
    """Users think in drawn volumes, but folders of release 0.2.0 know only the placed ones."""
    drawn = cases.loc[cases["kind"] == "lesion", "drawn_ml"]
    return "drawn_ml" if drawn.notna().all() else "load_ml"


@dataclass(frozen=True, eq=False)
class Scores:
    """`scores[metric]` has the axes case, method and structure, and is NaN where unknown.

    The last axis holds `structures` and then `sums`, as `names` does.
    """

    cases: pd.DataFrame
    methods: tuple[str, ...]
    metrics: Mapping[str, Array]
    structures: tuple[str, ...]
    sums: tuple[str, ...] = ()

    @classmethod
    def of(cls, results: Results) -> "Scores":
        cases = results.cases.reset_index(drop=True)
        cases = cases.astype(dict.fromkeys(["dose_ml", *LOAD_KINDS], float))
        rows = results.metrics.merge(cases[CASE].reset_index(names="position"), on=CASE)
        method, methods = pd.factorize(rows["method"])
        names = pd.Index([structure.name for structure in results.structures])
        structure = names.get_indexer(rows["structure"])
        values = np.full((len(COLUMNS), len(cases), len(methods), len(names)), np.nan)
        values[:, rows["position"], method, structure] = rows[list(COLUMNS)].astype(float).T
        own, sums = dict(zip(COLUMNS, values, strict=True)), study_sums(results.structures)
        totals = [
            summed({name: own[name][..., names.get_indexer(each.members)] for name in own})
            for each in sums
        ]
        metrics = {name: np.dstack([own[name], *(total[name] for total in totals)]) for name in own}
        return cls(cases, tuple(methods), metrics, tuple(names), tuple(s.name for s in sums))

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.structures, *self.sums)

    def __getitem__(self, metric: str) -> Array:
        return self.metrics[metric]

    def take(self, cases: pd.DataFrame) -> "Scores":
        """The scores of some rows of `self.cases`."""
        metrics = {name: values[cases.index] for name, values in self.metrics.items()}
        return replace(self, cases=cases.reset_index(drop=True), metrics=metrics)

    def only(self, structures: Sequence[Structure]) -> "Scores":
        """The scores of some of the structures, and of no sum."""
        names = tuple(structure.name for structure in structures)
        kept = [self.names.index(name) for name in names]
        metrics = {name: values[..., kept] for name, values in self.metrics.items()}
        return replace(self, metrics=metrics, structures=names, sums=())

    def of_kind(self, kind: str) -> "Scores":
        return self.take(self.cases[self.cases["kind"] == kind])

    def whole_donor(self) -> "Scores":
        return self.take(whole_donor(self.cases))

    def healthy(self) -> "Scores":
        """The healthy cases' Dice by segmenter: a remedy only repeats its segmenter's."""
        healthy = self.of_kind("healthy")
        owners = pd.Index([parse_method(name).segmenter for name in self.methods])
        owner, segmenters = pd.factorize(owners)
        dice = np.full((len(healthy.cases), len(segmenters), len(self.names)), np.nan)
        for method, segmenter in enumerate(owner):
            dice[:, segmenter] = np.fmax(dice[:, segmenter], healthy["dice"][:, method])
        return replace(healthy, methods=tuple(segmenters), metrics={"dice": dice})

    def by_database(self) -> dict[str, "Scores"]:
        return {str(name): self.take(cases) for name, cases in self.cases.groupby("database")}

    def overlaid(self) -> Array:
        """By case and structure: 1 if any method has a lesion in it, else 0, or NaN if unknown."""
        return np.fmax.reduce(self["overlaid"], axis=1, initial=np.nan)

    def columns(self) -> Iterator[tuple[str, str, tuple[slice, int, int]]]:
        """Each structure and method, and the index of their cases in any metric."""
        for s, structure in enumerate(self.names):
            for m, method in enumerate(self.methods):
                yield structure, method, (slice(None), m, s)

    def with_all(self, values: Array) -> Array:
        """Append `ALL` to the last axis: the mean over the structures, without the sums."""
        overall = mean_of_known(values[..., : len(self.structures)], axis=-1)
        return np.concatenate([values, overall[..., None]], axis=-1)


def study_sums(structures: Sequence[Structure]) -> list[Sum]:
    """A structure that is measured under a sum's name takes its place."""
    taken = {structure.name for structure in structures}
    return [each for each in sums_of(structures) if each.name not in taken]


def paper_structures(structures: Sequence[Structure]) -> list[Structure]:
    """Those of the paper's 15 that are among `structures`, with the same labels."""
    measured = {(each.name, each.values) for each in structures}
    return [each for each in PAPER_STRUCTURES if (each.name, each.values) in measured]


def known(values: Array) -> Array:
    return values[~np.isnan(values)]


def mean_of_known(values: Array, axis: int) -> Array:
    """NaN where nothing is known, which `np.nanmean` would warn of."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)
