"""What the methods paragraph says of each segmenter: it follows the versions that were recorded."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from bids_lesionsim.analysis.results import StudyProvenance
from bids_lesionsim.analysis.rows import paper_structures
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure
from bids_lesionsim.report import wording
from bids_lesionsim.segmenters.methods import Method, parse_method

_FIRST_FUSION_WITH_CORRECTOR = 2
# `fusion`'s own limit. Importing it would load the whole engine.
CORRECTOR_PEOPLE = 8
_MAX_NAMED_STRUCTURES = 10
# What each is, the version that names its release, and its references.
_OUTSIDE = {
    "vote": (
        "multi-atlas majority voting after registration with Elastix",
        "elastix",
        ("Artaechevarría et al., 2009", "Klein et al., 2010"),
    ),
    "first": ("FIRST, from", "run_first_all", ("Patenaude et al., 2011",)),
    "freesurfer": ("the aseg of recon-all, from", "recon-all", ("Fischl et al., 2002",)),
    "samseg": ("SAMSEG", "samseg", ("Puonti et al., 2016",)),
    "synthseg": ("SynthSeg, from", "synthseg", ("Billot et al., 2023",)),
}


class Description(NamedTuple):
    """`text` follows the segmenter's name and "is"."""

    text: str
    references: tuple[str, ...] = ()


def segmenters(ran: StudyProvenance) -> dict[str, Description]:
    versions = {parse_method(name).segmenter: own for name, own in ran.method_versions.items()}
    described = {}
    for name, own in versions.items():
        text, release, references = _OUTSIDE.get(name, ("", "", ()))
        if own.get("origin") == "imported":
            described[name] = Description("a set of segmentations that were made elsewhere")
        elif name == "fusion" and name in own:
            described[name] = Description(_fusion(own[name], ran), ("Wang and Yushkevich, 2013",))
        elif release in own:
            stopped = ", stopped after the subcortical stage" * ("subcortical" in own.values())
            settings = _elastix_settings(own) if name == "vote" else stopped
            described[name] = Description(f"{text} {own[release]}{settings}", references)
        else:
            described[name] = Description("a segmenter that the study supplied")
    return described


def measured(structures: Sequence[Structure]) -> str:
    """The structures, as the object of "we measured"."""
    whole = len(paper_structures(structures)) == len(PAPER_STRUCTURES)
    covered = {each.name for each in PAPER_STRUCTURES} if whole else set()
    names = [wording.structure(each.name) for each in structures if each.name not in covered]
    if len(names) > _MAX_NAMED_STRUCTURES:
        return wording.count_of(len(structures), "structure")
    return wording.listed(["14 deep grey matter structures", "the brainstem"] * whole + names)


def doses(doses_ml: Sequence[float], table: pd.DataFrame, n_methods: int) -> str:
    """Each dose, with the methods that had it unless all did. `table` is the analysis's `doses`."""
    measured = table.dropna(subset="estimate")
    by_methods: dict[tuple[str, ...], list[str]] = {}
    for ml in doses_ml:
        methods = tuple(measured.loc[measured["dose_ml"] == ml, "method"].unique())
        by_methods.setdefault(methods if len(methods) < n_methods else (), []).append(f"{ml:g}")
    return wording.listed(
        f"{wording.listed(volumes)} ml" + (f" (for {wording.listed(own)} alone)" if own else "")
        for own, volumes in by_methods.items()
    )


def flaw(method: Method) -> str:
    """What was done to its mask, to follow the mask's description."""
    if method.flaw == "miss":
        return f", less a random {method.amount}% of its lesions"
    verb = "eroded" if method.flaw == "erode" else "dilated"
    return f", {verb} by {method.amount} mm (one voxel at least)" if method.flaw else ""


def _elastix_settings(versions: Mapping[str, str]) -> str:
    if versions.get("elastix settings") == "Par0009":
        return ", with the parameters Par0009"
    return ", with Par0009's transforms and metric but a stochastic optimiser"


def _fusion(algorithm: str, ran: StudyProvenance) -> str:
    text = (
        "the built-in multi-atlas method, which inpaints what looks like a lesion and then applies "
        "joint label fusion"
    )
    corrected = {people >= CORRECTOR_PEOPLE for people in ran.atlas_people}
    if int(algorithm) < _FIRST_FUSION_WITH_CORRECTOR or True not in corrected:
        return text
    some = f" for the hosts that had {CORRECTOR_PEOPLE} other people's atlases"
    return f"{text} with corrective learning{some * (False in corrected)}"
