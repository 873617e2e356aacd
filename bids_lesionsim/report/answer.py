"""The report's first screen: five questions, answered as far as the numbers go and no further."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from bids_lesionsim.analysis.atrophy import MIN_RECOVERED_PCT
from bids_lesionsim.analysis.crossed import MIN_UNITS
from bids_lesionsim.analysis.rows import ALL
from bids_lesionsim.report import wording
from bids_lesionsim.report.advice import advice
from bids_lesionsim.report.headline import NEW_LESIONS_ML, Headline
from bids_lesionsim.report.wording import Point, count_of, listed, percent, sample
from bids_lesionsim.segmenters.methods import parse_method

# With more tools than this, each gets only its bold words, so that all fit on the screen.
_MAX_TOOLS_IN_FULL = 1
_CONTROLS = {"sham": "grafts of healthy tissue", "noise": "faint noise"}
_REMEDIES = {
    "mask": "ignores the voxels of a lesion mask",
    "fill": "inpaints the lesions first",
    "wmfill": "fills them with white matter",
}


@dataclass(frozen=True)
class Question:
    """`basis` says what the figures are averaged over."""

    title: str
    points: list[Point]
    basis: str = ""


def answer(found: Headline) -> list[Question]:
    """Speaks of each plain segmenter, and of its remedies as advice."""
    tools = [tool for tool in found.sighted if found.has_headline(tool)]
    in_full = len(found.sighted) <= _MAX_TOOLS_IN_FULL

    def asked(
        title: str, reply: Callable[[Headline, str], Point], of: list[str], basis: str
    ) -> Question:
        points = [reply(found, tool) for tool in of]
        named = [Point(f"{t}: {p.lead}", p.text * in_full) for t, p in zip(of, points, strict=True)]
        return Question(title, named, basis if set(of) & set(found.sighted) else "")

    design = found.design
    whole = sample(design["n_lesioned_people"], design["n_donors"])
    return [
        asked(
            "How large is the bias?",
            _size,
            found.tools,
            f"Means over {whole}, or those donors that reach a load."
            + " Ruled out: outside the 95% interval of the mean at that load."
            * any(map(found.bounds, tools)),
        ),
        asked(
            "Which structure suffers most?",
            _worst_structure,
            found.sighted,
            "Mean absolute change over the same images.",
        ),
        asked(
            f"What would {NEW_LESIONS_ML:g} ml of new lesions between two visits read as?",
            _new_lesions,
            tools,
            f"In the {found.words}, of a brain that had no lesions and has not changed otherwise.",
        ),
        asked(
            "How does that compare with scanning a person twice?",
            _against_rescans,
            tools,
            "Mean absolute differences. Chance ones average out over a trial; a bias does not.",
        ),
        Question("What should I do?", list(advice(found, in_full)), _remedies_are(found)),
    ]


def _remedies_are(found: Headline) -> str:
    used = {parse_method(name).remedy for tool in found.sighted for name in found.remedies(tool)}
    meanings = [f"+{name} {meaning}." for name, meaning in _REMEDIES.items() if name in used]
    return " ".join(["Error: mean absolute change with whole loads.", *meanings]) if used else ""


def _size(found: Headline, tool: str) -> Point:
    if not found.is_measured(tool):
        return Point("no result on any pair of a healthy and a lesioned image.")
    if found.is_blind(tool):
        return Point(f"cannot be judged, as {_blindness(found, tool)}.")
    if not found.has_headline(tool):
        return Point(f"it gives no volume of the {found.words}.")
    bias, size = (found.effect(tool, name) for name in ("volume_bias_pct", "abs_change_pct"))
    bounds = [
        ("over whole loads" if ml is None else f"at {ml:g} ml", wording.upper_bound(bound))
        for ml, bound in found.bounds(tool).items()
    ]
    lead = f"{percent(bias.estimate, signed=True)} with whole loads. "
    if bounds:
        (where, bound), *others = bounds
        lead += f"{where.capitalize()}, a mean bias larger than {bound} is ruled out."
        limits = [f"{bound} {where}" for where, bound in others]
        sentences = [f"The limit is {listed(limits)}."] if limits else []
    else:
        lead += "No size can be ruled out."
        sentences = [f"That needs {MIN_UNITS} people and {MIN_UNITS} donors at one load."]
    if (recovered := found.recovered_pct(tool, found.structure)) < MIN_RECOVERED_PCT:
        lead += f" But it measures only {wording.share(recovered)} of real atrophy there."
    if bias.n_cases > 1:
        low, high = found.extremes(tool, found.structure)
        worst, change = (low, low.min_pct) if -low.min_pct > high.max_pct else (high, high.max_pct)
        sentences.append(
            f"One image moves by {percent(size.estimate)}, up or down; the worst, whose donor has "
            f"{worst[found.design['load_column']]:.1f} ml, by {percent(change, signed=True)}."
        )
    return Point(lead, " ".join([*sentences, *_direction(found, tool)]))


def _blindness(found: Headline, tool: str) -> str:
    recovered = found.recovered_pct(tool, ALL)
    if pd.isna(recovered):
        return "its volumes never change, and it may ignore the image"
    return f"it measures {wording.share(recovered)} of real atrophy"


def _direction(found: Headline, tool: str) -> list[str]:
    """A bias that shams may have too is not laid on the lesions alone."""
    if not (sign := found.direction(tool)):
        p = found.effect(tool, "volume_bias_pct").p_adjusted
        return (
            []
            if pd.isna(p)
            else [f"The whole loads' mean is not significant (adjusted {wording.p_value(p)})."]
        )
    has_sham = pd.notna(found.effect(tool, "bias_over_sham_pct").estimate)
    doubtful = has_sham and found.direction(tool, "bias_over_sham_pct") != sign
    return [
        f"Lesions make the {found.words} look {'larger' if sign > 0 else 'smaller'}"
        + f", though {_CONTROLS['sham']} may do as much" * doubtful
        + "."
    ]


def _worst_structure(found: Headline, tool: str) -> Point:
    worst, *others = found.most_changed(tool)
    low, high = found.extremes(tool, worst.structure)
    mean = found.row("effects", tool, worst.structure, "volume_bias_pct").estimate
    sentences = []
    if worst.n_cases > 1:
        cancel = "which cancel to" if abs(mean) < worst.estimate / 2 else "with"
        sentences.append(
            f"Single images run from {wording.span(low.min_pct, high.max_pct, 1, signed=True)}%, "
            f"{cancel} a mean of {percent(mean, signed=True)}."
        )
    if others:
        name = wording.structure(others[0].structure)
        sentences.append(f"Next is the {name}, {percent(others[0].estimate)}.")
    lead = f"the {wording.structure(worst.structure)}, by {percent(worst.estimate)} up or down."
    return Point(lead, " ".join(sentences))


def _new_lesions(found: Headline, tool: str) -> Point:
    new = found.new_lesions(tool)
    if new is None:
        return Point("unknown, as no donor has even half as much.")
    if pd.notna(new.low):
        interval = f"95% interval: {wording.loss_or_gain(new.low, new.high)}"
    else:
        interval = (
            "too few for an interval" if new.at_load else "scaled from other loads, no interval"
        )
    lead = f"{wording.apparent(new.bias_pct)} ({sample(new.n_people, new.n_donors)}; {interval})."
    sentences = []
    if pd.notna(new.abs_change_pct):
        sentences.append(f"One person's volume moves by {percent(new.abs_change_pct)}, up or down.")
    if pd.notna(recovered := found.recovered_pct(tool, found.structure)):
        sentences.append(f"Of a real loss there, it measures {wording.share(recovered)}.")
    return Point(lead, " ".join(sentences))


def _against_rescans(found: Headline, tool: str) -> Point:
    rescan, new = found.row("rescans", tool, found.structure), found.new_lesions(tool)
    causes = {f"{NEW_LESIONS_ML:g} ml of lesions": new.abs_change_pct} if new else {}
    causes["whole loads"] = found.effect(tool, "abs_change_pct").estimate
    for control, words in _CONTROLS.items():
        causes[words] = found.effect(tool, f"{control}_abs_change_pct").estimate
    changes = [(cause, size) for cause, size in causes.items() if pd.notna(size)]
    lead = "unknown, as it measured nobody in two real scans."
    if rescan.n_people:
        (cause, size), difference = changes.pop(0), rescan.abs_difference_pct
        lead = (
            f"{cause} move the {found.words} by {percent(size)}, "
            f"{'less' if size < difference else 'more'} than a real rescan's "
            f"{percent(difference)} ({count_of(rescan.n_people, 'person', 'people')})."
        )
    others = [f"{percent(size)} with {cause}" for cause, size in changes]
    return Point(lead, f"The {found.words} moves by {listed(others)}." if others else "")
