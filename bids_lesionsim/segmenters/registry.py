"""Finds a segmenter by name: built in, defined in a TOML file, or offered by another package.

Segmenters are imported only when they are asked for, since some take seconds to load.
"""

from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, get_args

from bids_lesionsim.errors import UsageError
from bids_lesionsim.model.arguments import one_or_more
from bids_lesionsim.registration.elastix_parameters import ParameterSet
from bids_lesionsim.segmenters.methods import Method

if TYPE_CHECKING:
    from bids_lesionsim.segmenters.protocol import Segmenter

ENTRY_POINT_GROUP = "bids_lesionsim.segmenters"

_BUILT_IN = {
    "fusion": "fusion:Fusion",
    "vote": "vote:Vote",
    "first": "first:First",
    "freesurfer": "freesurfer:FreeSurfer",
    "samseg": "samseg:samseg",
    "synthseg": "synthseg:synthseg",
}


@dataclass(frozen=True)
class SegmenterOptions:
    """What outside segmenters need.

    Parameters
    ----------
    fs_license_file : path, optional
        Your FreeSurfer licence. By default, the one that FreeSurfer itself would use.
    freesurfer_stage : {"full", "subcortical"}
        ``subcortical`` stops recon-all before the surfaces.
    definitions : path or sequence of paths
        TOML files, each of which defines one segmenter.
    elastix_parameters : {"quick", "par0009"}
        For ``vote``. ``par0009`` is the published set, which takes several times as long.

    Examples
    --------
    >>> len(SegmenterOptions(definitions="mytool.toml").definitions)
    1
    """

    fs_license_file: Path | None = None
    freesurfer_stage: Literal["full", "subcortical"] = "full"
    definitions: tuple[Path, ...] = ()
    elastix_parameters: ParameterSet = "quick"

    def __post_init__(self) -> None:
        licence = self.fs_license_file
        object.__setattr__(self, "fs_license_file", licence and Path(licence))
        object.__setattr__(self, "definitions", tuple(map(Path, one_or_more(self.definitions))))
        if (stage := self.freesurfer_stage) not in ("full", "subcortical"):
            raise UsageError(f"freesurfer_stage is {stage!r}: choose full or subcortical.")
        if (parameters := self.elastix_parameters) not in get_args(ParameterSet):
            raise UsageError(f"elastix_parameters is {parameters!r}: choose quick or par0009.")


def find_segmenter(name: str, options: SegmenterOptions) -> "Segmenter":
    """Whether it can run here is for its `versions()` to say."""
    defined = _defined(options)
    if name in defined:
        return defined[name]
    if name in _BUILT_IN:
        make = resolve_name(f"{__package__}.{_BUILT_IN[name]}")
        if name == "freesurfer":
            return make(options.fs_license_file, options.freesurfer_stage)
        return make(options.elastix_parameters) if name == "vote" else make()
    if name in entry_points(group=ENTRY_POINT_GROUP).names:
        return _plugged_in(name)
    raise UsageError(
        f"There is no segmenter `{name}`. Choose from {', '.join(known_names(options))}, "
        "or define it with --segmenter FILE.toml."
    )


def defined_names(options: SegmenterOptions) -> list[str]:
    return list(_defined(options))


def known_names(options: SegmenterOptions) -> list[str]:
    plugins = sorted(entry_points(group=ENTRY_POINT_GROUP).names)
    return list(dict.fromkeys([*_BUILT_IN, *_defined(options), *plugins]))


def _defined(options: SegmenterOptions) -> dict[str, "Segmenter"]:
    from bids_lesionsim.segmenters.definition import read_definition

    defined: dict[str, Segmenter] = {}
    # Some file systems ignore case, and names become part of file names.
    owners = dict.fromkeys(_BUILT_IN, "a built-in segmenter")
    for path in dict.fromkeys(options.definitions):
        segmenter = read_definition(path, options.fs_license_file)
        if owner := owners.get(segmenter.name.lower()):
            raise UsageError(f"{path}: the name `{segmenter.name}` is taken by {owner}. Change it.")
        owners[segmenter.name.lower()] = str(path)
        defined[segmenter.name] = segmenter
    return defined


def _plugged_in(name: str) -> "Segmenter":
    from bids_lesionsim.segmenters.plugin import Plugin

    offers = entry_points(group=ENTRY_POINT_GROUP, name=name)
    if len({offer.value for offer in offers}) > 1:
        sources = " and ".join(sorted(offer.value for offer in offers))
        raise UsageError(f"Both {sources} are installed as the segmenter `{name}`. Remove one.")
    return Plugin.load(offers[name])


def check_remedy(method: Method, segmenter: "Segmenter") -> None:
    from bids_lesionsim.segmenters.protocol import mask_aware

    if method.remedy == "mask" and not mask_aware(segmenter):
        raise UsageError(
            f"{method.name}: {method.segmenter} takes no lesion mask. Use {method.segmenter}+fill."
        )


def ready_segmenter(name: str, options: SegmenterOptions) -> tuple["Segmenter", dict[str, str]]:
    """A segmenter that can run here, with its versions."""
    segmenter = find_segmenter(name, options)
    return segmenter, segmenter.versions()
