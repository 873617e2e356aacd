"""What a user asks of a study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path

from bids_lesionsim.errors import UsageError
from bids_lesionsim.inputs.selection import DonorFolder, Selection
from bids_lesionsim.model.arguments import one_or_more
from bids_lesionsim.model.cases import ATROPHY, HEALTHY, RESAMPLED, Case
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.open_data.fetch import fetched_atlases
from bids_lesionsim.segmenters.methods import Method, parse_method
from bids_lesionsim.segmenters.registry import SegmenterOptions, defined_names

CONTROLS = ("noise", "sham", "atrophy")
DEFAULT_METHODS = ("fusion", "fusion+mask")
# Placed volumes. As drawn, they come to about 2 and 10 ml, at which the report states the bias.
DEFAULT_LOADS_ML = (1.5, 7.0)
# The one segmenter that is quick enough to be given doses that nobody asked for.
DOSED_BY_DEFAULT = "fusion"
PAPER_METHODS = ("freesurfer", "first", "vote")


@dataclass(frozen=True)
class Study:
    """What to study. A lone path or name stands for a list of one.

    Parameters
    ----------
    healthy_dir : path
        A BIDS dataset of the healthy scans that receive lesions.
    ms_dirs : paths
        BIDS datasets of patients with lesion masks; ``PREFIX=PATH`` begins its donors' labels with
        PREFIX. Without any, only the healthy cases are made.
    atlas_dir : path, optional
        A BIDS dataset of labelled scans. By default, those of ``lesionsim fetch``.
    methods : sequence of str
        Segmenters, each alone or with a remedy. Those of `segmenter_options` and `imports` run too.
    controls : sequence of {"noise", "sham", "atrophy"}
        Cases with no lesion, to compare the lesions' effect with.
    loads_ml : sequence of float, optional
        Doses to graft, in placed ml, for every method; empty for none. By default, `fusion` and
        its remedies alone get 1.5 and 7 ml.
    settings : Settings
        How the images are simulated.
    selection : Selection
        Which scans to take.
    segmenter_options : SegmenterOptions
        FreeSurfer's licence, and segmenters of your own.
    imports : mapping of str to path
        By method name, derivatives folders of segmentations that were made elsewhere.
    structures : {"paper", "all"} or path
        The paper's 15; those and the ventricles; or those and the ones in a table.

    Examples
    --------
    >>> Study("data/healthy", ms_dirs="data/ms", methods="first+fill").methods
    ('first+fill',)
    """

    healthy_dir: Path | str
    ms_dirs: Sequence[Path | str | DonorFolder] = ()
    atlas_dir: Path | str | None = None
    methods: Sequence[str] = DEFAULT_METHODS
    controls: Sequence[str] = CONTROLS
    loads_ml: Sequence[float] | None = None
    settings: Settings = field(default_factory=Settings)
    selection: Selection = field(default_factory=Selection)
    segmenter_options: SegmenterOptions = field(default_factory=SegmenterOptions)
    imports: Mapping[str, Path | str] = field(default_factory=dict)
    structures: Path | str = "paper"

    def __post_init__(self) -> None:
        for name in ("ms_dirs", "methods", "controls", *["loads_ml"] * (self.loads_ml is not None)):
            object.__setattr__(self, name, one_or_more(getattr(self, name)))
        for name in ("methods", "controls", "loads_ml"):
            if [str(word).lower() for word in getattr(self, name) or ()] == ["none"]:
                object.__setattr__(self, name, ())
        if unknown := set(self.controls) - set(CONTROLS):
            raise UsageError(
                f"There is no control {min(unknown)!r}: choose {', '.join(CONTROLS)} or none."
            )
        if not all(
            isinstance(ml, Real) and 0.01 <= float(ml) <= 1000 for ml in self.loads_ml or ()
        ):
            raise UsageError("--loads are lesion volumes from 0.01 to 1000 ml, or none.")
        if not self.ms_dirs and (self.loads_ml or self.selection.donors):
            raise UsageError("--loads and --donor-label need donors: give --ms-dir.")

    def input_folders(self) -> list[Path]:
        donors = (
            ms if isinstance(ms, DonorFolder) else DonorFolder.parse(ms) for ms in self.ms_dirs
        )
        roots = self.healthy_dir, self.atlas_dir or fetched_atlases(), *(ms.root for ms in donors)
        return [Path(root) for root in roots if root]

    def parsed_methods(self) -> list[Method]:
        """The methods that run here: all but the imported ones."""
        methods = [parse_method(name) for name in self.methods if name not in self.imports]
        named = {method.segmenter for method in methods}
        defined = [name for name in defined_names(self.segmenter_options) if name not in named]
        methods = list(dict.fromkeys((*methods, *map(parse_method, defined))))
        taken = {method.segmenter.lower() for method in methods}
        for name in self.imports:
            if name.lower() in taken or parse_method(name).remedy:
                raise UsageError(
                    f"--import {name}: give it a name of letters and digits that no other "
                    "segmenter has. Remedies cannot be applied to imported results."
                )
            taken.add(name.lower())
        return methods

    def has_default_doses(self) -> bool:
        segmenters = {method.segmenter for method in self.parsed_methods()}
        return self.loads_ml is None and DOSED_BY_DEFAULT in segmenters

    def cases(self, donors: Sequence[str]) -> list[Case]:
        """Every host's cases. One noise case, and a sham for each donor, support the comparison."""
        cases = [HEALTHY]
        if donors and "noise" in self.controls:
            cases.append(Case("noise", repeat=1))
        # With no donors, the default is the healthy cases alone.
        if "atrophy" in self.controls and (donors or self.controls != CONTROLS):
            cases += RESAMPLED, ATROPHY
        loads_ml = DEFAULT_LOADS_ML if self.has_default_doses() else self.loads_ml or ()
        for donor in donors:
            cases.append(Case("lesion", donor))
            cases.extend(Case("lesion", donor, float(load)) for load in sorted({*loads_ml}))
            if "sham" in self.controls:
                cases.append(Case("sham", donor))
        return cases


def check_distinct(cases: Iterable[Case]) -> None:
    """Refuse cases that would share files, as they do on a disk that ignores letter case."""
    by_label: dict[str, Case] = {}
    for case in cases:
        if by_label.setdefault(case.label.lower(), case) != case:
            raise UsageError(
                f"Two different cases would be named {case.label}. "
                "Rename one of their donors, or choose other --loads."
            )
