"""A dataset's page: the mean annual change of each group, and a way to each person's page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from bids_lesionsim.longitudinal.results import Change, CohortMean
from bids_lesionsim.report import wording
from bids_lesionsim.report.pages import write_page


@dataclass(frozen=True)
class PersonEntry:
    """`page` is None for a person whose result is outdated."""

    rows: Sequence[Change]
    group: str | None
    page: Path | None

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for row in self.rows for warning in row.warnings))

    @property
    def n_visits(self) -> int:
        return 1 + len({row.followup for row in self.rows})


def write_cohort_page(
    path: Path, means: Sequence[CohortMean], people: Sequence[PersonEntry], group_by: str | None
) -> None:
    by_structure: dict[str, list[CohortMean]] = {}
    for mean in means:
        by_structure.setdefault(wording.structure_title(mean.structure), []).append(mean)
    write_page(
        path,
        "cohort.html",
        groups=list(dict.fromkeys(mean.group for mean in means)),
        means=by_structure,
        people=[
            (entry, entry.page and quote(entry.page.relative_to(path.parent).as_posix()))
            for entry in sorted(people, key=lambda entry: not entry.warnings)
        ],
        group_by=group_by,
        number=wording.number,
    )
