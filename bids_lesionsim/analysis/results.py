"""Everything that the group level knows about a finished study."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.model.settings import Settings


@dataclass(frozen=True)
class StudyProvenance:
    """What really ran. Versions are by name, and `method_versions` by method first.

    `atlas_people` holds each number of other people whose atlases a host was segmented with.
    """

    version: str
    settings: Settings
    simulation_versions: Mapping[str, str]
    method_versions: Mapping[str, Mapping[str, str]]
    dataset_names: tuple[str, ...]
    n_atlases: int
    atlas_people: frozenset[int]
    synthetic: bool


@dataclass(frozen=True, eq=False)
class Results:
    """A study's tables. `host` and `case` identify a case in all of them.

    cases: cases.tsv, with `database`: the dataset, or the `--group-by` column's value.
    metrics: metrics.tsv. A remedy's healthy and noise rows are its plain segmenter's.
    lesions: every case's lesion table, with `host`, `case` and `donor`.
    skipped: `host`, `case`, `donor`, `dose_ml`, `reason` of cases that could not be made.
    failures: `host`, `case`, `method`, `status`, `message`, `log` where status is not ok.
    fills: `host`, `case`, `remedy`, `error_pct`: a filled image against the true one.
    locations: for each `host`, its output folder and its name there.
    structures: those that `metrics` has rows for.
    findings: `host`, `case`, `method`, `message`: doubts about a result that was kept.
    """

    cases: pd.DataFrame
    metrics: pd.DataFrame
    lesions: pd.DataFrame
    skipped: pd.DataFrame
    failures: pd.DataFrame
    fills: pd.DataFrame
    locations: Mapping[str, tuple[OutputFolder, str]]
    provenance: StudyProvenance
    structures: tuple[Structure, ...] = PAPER_STRUCTURES
    findings: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["host", "case", "method", "message"])
    )
