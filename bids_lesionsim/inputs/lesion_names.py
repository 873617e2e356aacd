"""Tells lesion masks by their names, as BIDS, raters and segmentation tools write them."""

import re
from collections.abc import Iterable

from bids_lesionsim.imaging.formats import READABLE
from bids_lesionsim.inputs.filenames import EXTENSIONS, IDENTITY, SUFFIXES, BidsFile


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Each is searched for in a name's words, which are in lower case and parted by spaces.
_LESION = _words("lesion", "wmh", r"\b(wml|t2l|plaques?|hyperintensit\w+)\b")
_TOOL = _words(
    r"\b(lst|lstai|[pb]les|lga|lpa|mimosa|flames|nicms\w*|dlwmls|truenet)\b",
    r"\bhard seg\b",  # nicMSlesions
    r"\bbianca\b",
)
# MSSEG, Shifts and Ljubljana. Such words also stand on labels of anatomy, which are `dseg`.
_REFERENCE = _words(r"\b(consensus|gt|ground ?truth|manual ?segmentation)\b")
_NOT_LESIONS = _words(
    r"(?<!un)fill|paint|free\b|\b(no|non|without|peri) ?lesion|exclu|remov|masked|nawm",
    r"\bwmh ?synthseg",  # labels the whole brain
)
_ANATOMY = _words(
    r"brain|head|skull|tissue|cort|ventr|ventmask|ribbon|aseg|aparc|parc\b|atlas|\bhemi\b|cord\b",
    r"thal|caud|putam|palli|hipp|amyg|accumb|callos|cerebell|choroid|striat|defac",
    r"\b(wm|gm|csf|dgm|fg|white|gr[ae]y|left|right)\b",
)
_DRAWING = _words(r"mask|seg(mentation)?s?\b|\b(roi|voi|labels?|labelmap|untitled|pred\w*)\b")
_PLAIN = _words(
    r"\b(t1w?|t2w?|unit1|flair|pdw?|manual|consensus|edit(ed)?|final|bin(ary)?|(rater|expert)\w*)\b",
    r"\b(mask|seg|dseg|probseg|segmentation|label|roi|voi|pred(iction)?|untitled|\d+)\b",
)
_PROBABILITIES = _words(r"prob|pmap|posterior|\bples\b|annotated")
_SUFFIXES = ("mask", "roi", "seg", "dseg", "probseg")
_SCAN_SUFFIXES = {suffix.lower() for suffix in (*SUFFIXES, "t1", "t2")}


def is_lesion_mask(file: BidsFile, place: str = "") -> bool:
    """`place` is the path of its folder within the dataset, which may say what the name omits."""
    name, suffix = _description(file), file.suffix.lower()
    label = file.entities.get("label", "").lower()
    if label and suffix in _SUFFIXES:
        if label == "l":  # BIDS's abbreviation, which some use for "left"
            return bool(_LESION.search(name)) or not _ANATOMY.search(name)
        names_lesions = bool(_LESION.search(label)) or label in ("ms", "les")
        return names_lesions and not _NOT_LESIONS.search(label)
    if _NOT_LESIONS.search(name) or file.is_brain_mask:
        return False
    if re.match("[pb]les_", file.path.name):  # LST puts this before the FLAIR's whole name
        return True
    if suffix in _SCAN_SUFFIXES and not _is_drawing_format(file):
        return False
    if _LESION.search(name):
        # `desc-lesion` also stands on maps that are no masks, such as `_T2starmap`.
        return bool(_DRAWING.search(name) or _LESION.search(suffix)) or "desc" not in file.entities
    if _ANATOMY.search(name) or "_bianca_mask" in file.path.name:
        return False  # `make_bianca_mask` marks the white matter
    if _TOOL.search(name) or (_REFERENCE.search(name) and suffix != "dseg"):
        return True
    if _PLAIN.sub("", name).strip():
        return False
    if _names_lesions(place):
        return True
    return bool(re.search(r"\b[rv]oi\b", name)) and not _ANATOMY.search(_spaced([place]))


def second_choice(file: BidsFile) -> tuple[bool, ...]:
    """Lowest for the mask to take, of several: readable, named as one, and binary."""
    name = _description(file)
    is_explicit = "lesion" in name or file.entities.get("label", "").lower() == "l"
    is_explicit = (is_explicit or file.suffix == "roi") and file.path.name.endswith(EXTENSIONS)
    return (
        not file.path.name.lower().endswith(READABLE),
        not (is_explicit and file.path.name.startswith("sub-")),
        bool(_PROBABILITIES.search(f"{file.path.parent.name} {name}")),
    )


def resembles_lesion_mask(file: BidsFile, place: str) -> bool:
    """Someone may have meant it for one. Pipelines' masks of anatomy are not such files."""
    name = _description(file)
    if file.suffix.lower() in _SCAN_SUFFIXES and not _is_drawing_format(file):
        # nnU-Net, and so FLAMeS, names a mask after the scan.
        return bool(re.search("flames|nnunet", place.lower()))
    if _LESION.search(name) or _TOOL.search(name) or re.search(r"\b[rv]oi\b", name):
        return True
    return not _ANATOMY.search(name) and bool(_DRAWING.search(name) or _names_lesions(place))


def _names_lesions(place: str) -> bool:
    words = _spaced([place])
    return bool(_LESION.search(words) or _TOOL.search(words)) and not (
        _NOT_LESIONS.search(words) or re.search("samseg|lesionsim", words)
    )


def _is_drawing_format(file: BidsFile) -> bool:
    """MRIcron's and Jim's files are named after the scan that they were drawn on."""
    return file.path.suffix.lower() in (".voi", ".roi")


def _description(file: BidsFile) -> str:
    """The words of a name that say what it shows, and not whose scan it is of."""
    described = [
        f"{'' if key in ('desc', 'label', 'seg') else key} {value}"
        for key, value in file.entities.items()
        if key not in ("sub", *IDENTITY)
    ]
    format_word = [file.path.suffix] if _is_drawing_format(file) else []
    return _spaced([*described, *file.words, *format_word])


def _spaced(parts: Iterable[str]) -> str:
    return " ".join(re.findall("[a-z0-9]+", " ".join(parts).lower()))
