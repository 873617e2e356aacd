"""Label schemes: maps from other people's label values to FreeSurfer's, which we use."""

import re
from collections.abc import Iterable, Mapping

from bids_lesionsim.anatomy.structures import PAPER_VALUES
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.io import read_labels
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import LARGEST_LABEL, Labels
from bids_lesionsim.model.scans import LabelFile

# Left and right values, in FreeSurfer, Neuromorphometrics and CerebrA; then the names that tables
# give the part, in lower case and without side, spaces or filler.
_PARTS = (
    ((10, 49), (60, 59), (91, 40), "thalamus thal tha"),
    ((11, 50), (37, 36), (100, 49), "caudate caudatus caud cau"),
    ((12, 51), (58, 57), (72, 21), "putamen puta put"),
    ((13, 52), (56, 55), (78, 27), "pallidum globuspallidus pall pal"),
    ((17, 53), (48, 47), (99, 48), "hippocampus hipp hip"),
    ((18, 54), (32, 31), (70, 19), "amygdala amyg amy"),
    ((26, 58), (30, 23), (55, 4), "accumbens accu"),
    ((16, 16), (35, 35), (62, 11), "brainstem brstem"),
    ((4, 43), (52, 51), (92, 41), "lateralventricle latvent"),
    ((5, 44), (50, 49), (56, 5), "inflatvent inferiorlateralventricle"),
    ((14, 14), (4, 4), (80, 29), "3rdventricle thirdventricle"),
    ((15, 15), (11, 11), (88, 37), "4thventricle fourthventricle"),
    ((2, 41), (45, 44), (), "cerebralwhitematter cerebralwm"),
    ((24, 24), (46, 46), (), "csf"),
)
_VALUES_BY_NAME = {name: ours for ours, _, _, names in _PARTS for name in names.split()}
_SIDES = {"left": 0, "l": 0, "lh": 0, "right": 1, "r": 1, "rh": 1}
_FILLER = {"proper", "area", "nucleus"}
_OLD_THALAMUS = {9: 10, 48: 49}
_ALL_VALUES = {value: value for value in range(LARGEST_LABEL + 1)}

SCHEMES: Mapping[str, Mapping[int, int]] = {
    "freesurfer": {value: value for ours, *_ in _PARTS for value in ours} | _OLD_THALAMUS,
    "neuromorphometrics": {
        value: our for ours, theirs, _, _ in _PARTS for value, our in zip(theirs, ours, strict=True)
    },
    "cerebra": {
        value: our
        for ours, _, theirs, _ in _PARTS
        for value, our in zip(theirs, ours, strict=False)
    },
}
SCHEME_NAMES: Mapping[str, str] = {
    **{name: name for name in SCHEMES},
    **dict.fromkeys(("cma", "ibsr", "aseg", "aparcaseg"), "freesurfer"),
    **dict.fromkeys(("miccai", "miccai2012"), "neuromorphometrics"),
}


def words_of(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


def scheme_named_in(text: str) -> Mapping[int, int] | None:
    """The scheme that a word of `text` names, such as `seg-CerebrA`, if they name just one."""
    names = {SCHEME_NAMES[word] for word in words_of(text) if word in SCHEME_NAMES}
    return SCHEMES[names.pop()] if len(names) == 1 else None


def scheme_from_names(rows: Iterable[tuple[int, str]]) -> dict[int, int]:
    """The scheme of a table of values and names. Names of other parts are left out."""
    scheme = {}
    for value, name in rows:
        words = words_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
        sides = {_SIDES[word] for word in words if word in _SIDES}
        part = "".join(word for word in words if word not in _SIDES and word not in _FILLER)
        ours = _VALUES_BY_NAME.get(part)
        if ours and (len(sides) == 1 or ours[0] == ours[1]):
            scheme[value] = ours[min(sides, default=0)]
    return scheme


def with_all_values(scheme: Mapping[int, int]) -> Mapping[int, int]:
    """A scheme that is FreeSurfer's also keeps the values that we have no name for, as cortex's."""
    is_ours = all(SCHEMES["freesurfer"].get(value) == ours for value, ours in scheme.items())
    return {**_ALL_VALUES, **scheme} if is_ours and len(scheme) >= len(PAPER_VALUES) else scheme


def read_all_labels(labels: LabelFile, onto: Grid) -> Labels:
    """As `read_structures`, with every value that can be told in FreeSurfer's terms."""
    return read_structures(LabelFile(labels.path, with_all_values(labels.scheme)), onto)


def read_structures(labels: LabelFile, onto: Grid) -> Labels:
    """The structures and their neighbours, with FreeSurfer's values, on a scan's grid."""
    return resample(read_labels(labels.path, labels.scheme), onto)
