"""Which scans of the input datasets a run takes. Light: the command line imports it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bids_lesionsim.errors import MissingInputError, Problems
from bids_lesionsim.model.arguments import one_or_more
from bids_lesionsim.model.people import loose_label

NO_LABELS = "none"


@dataclass(frozen=True)
class Selection:
    """Which scans of the input datasets a run takes.

    Parameters
    ----------
    participants, sessions : str or sequence of str
        The hosts' or patients' labels. By default, all.
    donors : str or sequence of str
        The donors' labels. By default, all.
    filter_file : path, optional
        A BIDS filter file, as fMRIPrep takes.
    label_scheme : str, optional
        The values of label files that have no table. ``none`` leaves out the hosts' labels.
    prefer : str or sequence of str
        Words of a path, best first, that settle which of several files a scan takes.
    validate : bool
        Whether the scans' names must be valid BIDS.

    Examples
    --------
    >>> Selection(participants="1004").participants
    ('1004',)
    """

    participants: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    donors: tuple[str, ...] = ()
    filter_file: Path | None = None
    label_scheme: str | None = None
    prefer: tuple[str, ...] = ()
    validate: bool = True

    def __post_init__(self) -> None:
        for name in ("participants", "sessions", "donors", "prefer"):
            object.__setattr__(self, name, tuple(map(str, one_or_more(getattr(self, name)))))
        object.__setattr__(self, "filter_file", self.filter_file and Path(self.filter_file))


@dataclass(frozen=True)
class DonorFolder:
    """An MS dataset. `prefix` begins its donors' labels."""

    root: Path
    prefix: str = ""

    @classmethod
    def parse(cls, text: str | Path) -> Self:
        """From `PATH` or `PREFIX=PATH`. A folder that really has such a name is taken as it is."""
        named = re.fullmatch(r"([A-Za-z0-9]+)=(.+)", str(text))
        if named and not Path(text).exists():
            return cls(Path(named[2]).expanduser(), named[1])
        return cls(Path(text))


def choose_labels(wanted: Iterable[str], known: Collection[str], what: str) -> set[str]:
    """The known labels that the user means. `what` ends the sentence "There is no ..."."""
    chosen = set()
    problems = Problems()
    for label in wanted:
        exact = re.sub(r"^(sub|ses)-", "", label)
        alike = [exact] if exact in known else _alike(label, known)
        if len(alike) == 1:
            chosen.add(alike[0])
        else:
            offered = sorted(alike or known)
            choices = ", ".join(offered[:12]) + (", ..." if len(offered) > 12 else "")
            remedy = f"Choose from: {choices}." if offered else "Leave the option out."
            problems.add(MissingInputError(f"There is no {what} with the label {label}. {remedy}"))
    problems.raise_if_any()
    return chosen


def _alike(label: str, known: Iterable[str]) -> list[str]:
    return [other for other in known if loose_label(other) == loose_label(label)]
