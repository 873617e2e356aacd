"""The first screen's last answer: which remedy to use, and what the study lacks."""

from collections.abc import Iterator

import pandas as pd

from bids_lesionsim.analysis.crossed import ALPHA, MIN_UNITS
from bids_lesionsim.analysis.loads import MAX_SCALING
from bids_lesionsim.analysis.rows import ALL
from bids_lesionsim.report import wording
from bids_lesionsim.report.headline import NEW_LESIONS_ML, Headline, has_other_mask
from bids_lesionsim.report.wording import Point, count_of, listed
from bids_lesionsim.segmenters.methods import parse_method

# A smaller gain is not worth drawing masks for.
_WORTHWHILE_GAIN_PCT = 10


def advice(found: Headline, in_full: bool) -> Iterator[Point]:
    for tool in found.sighted:
        if found.remedies(tool):
            yield _remedy(found, tool, in_full)
    # Remedies cannot be applied to imported results.
    settled = {*found.tables["gains"]["plain"], *found.design["imported"]}
    if untried := [t for t in found.sighted if t not in settled and not parse_method(t).remedy]:
        methods = listed(f"{tool}+fill" for tool in untried)
        yield Point("Try filling the lesions first:", f"add {methods} to the study.")
    if blind := [tool for tool in found.tools if found.is_blind(tool)]:
        yield Point(
            f"Do not measure atrophy with {listed(blind, 'or')}.",
            "No remedy restores what a method cannot see.",
        )
    if failing := [row for row in found.tables["ranking"].itertuples() if row.n_failed]:
        counts = (
            f"{row.n_failed:,} of {row.n_cases:,} images with {row.method}" for row in failing
        )
        yield Point("Check the failures:", f"{listed(counts)}.")
    if lacking := list(_lacking(found)):
        yield Point("For a firmer answer, add", f"{listed(lacking)}.")


def gain(found: Headline, remedy: str) -> str:
    """What a remedy does to the error: in the headline structure, and over all of them."""
    places = {f"in the {found.words}": found.structure, "over all structures": ALL}
    return listed(
        f"{wording.share(abs(row.gain_pct))} {'less' if row.gain_pct >= 0 else 'more'} {where}"
        for where, structure in places.items()
        if pd.notna((row := found.row("gains", remedy, structure)).gain_pct)
    )


def _remedy(found: Headline, tool: str, in_full: bool) -> Point:
    """Advises the best of those with a user's mask, and gives every remedy's gain."""
    remedies = found.remedies(tool)
    first = min(map(parse_method, remedies), key=has_other_mask)
    if has_other_mask(first):
        gains = " ".join(f"{name}: its error is {gain(found, name)}." for name in remedies)
        lead = f"Try {tool}+{first.remedy}: no remedy has had the mask that you would have."
        return Point(lead, gains)
    best = first.name
    overall, own = (found.row("gains", best, name) for name in (ALL, found.structure))
    shown = found.is_shown_steadier(best, tool)
    if overall.gain_pct < _WORTHWHILE_GAIN_PCT:
        helps_here = own.gain_pct >= _WORTHWHILE_GAIN_PCT
        otherwise = "gains little" if overall.gain_pct > 0 else "is no better here"
        lead = f"{best} may help the {found.words}." if helps_here else f"{best} {otherwise}."
    elif own.gain_pct < 0:
        lead = f"{best} helps overall, but not the {found.words}."
    else:
        lead = f"Use {best} if you have lesion masks." if shown else f"{best} looks worth using."
    sentences = [f"Its error is {gain(found, best)}{_price(found, best, tool)}."]
    if in_full and overall.gain_pct > 0:
        helped = (
            f"It helped with {overall.n_donors_helped} of {count_of(overall.n_donors, 'donor')}"
        )
        sentences.append(
            f"{helped}, and the overall gain is {'' if shown else 'not yet '}significant."
        )
    sentences += [f"{name}: {gain(found, name)}." for name in remedies if name != best]
    return Point(lead, " ".join(sentences))


def _price(found: Headline, remedy: str, tool: str) -> str:
    pairs = found.tables["comparisons"]
    pairs = pairs[(pairs["structure"] == ALL) & (pairs["measure"] == "dice")]
    for row in pairs[pairs["p_adjusted"] < ALPHA].itertuples():
        better, worse = (row.method, row.other) if row.estimate > 0 else (row.other, row.method)
        if (better, worse) == (tool, remedy):
            return f", but Dice is lower by {wording.number(abs(row.estimate))}"
    return ""


def _n_heavy_donors(found: Headline) -> int:
    """Those with enough lesion to stand for `NEW_LESIONS_ML`."""
    rows = found.tables["whole_loads"]
    heavy = rows[found.design["load_column"]] >= NEW_LESIONS_ML / MAX_SCALING
    return int(rows.loc[heavy, "donor"].nunique())


def _lacking(found: Headline) -> Iterator[str]:
    design, tools = found.design, [tool for tool in found.sighted if found.has_headline(tool)]
    if design["n_lesioned_people"] < MIN_UNITS:
        yield f"hosts ({MIN_UNITS} people or more)"
    stated = [found.new_lesions(tool) for tool in tools]
    if any(not new or not new.at_load or new.n_donors < MIN_UNITS for new in stated):
        if _n_heavy_donors(found) < MIN_UNITS:
            yield f"donors ({MIN_UNITS} or more with {NEW_LESIONS_ML:g} ml)"
        else:
            yield f"doses (--loads {NEW_LESIONS_ML * design['placed_share']:.0f})"
    if "atrophy" not in design["controls"]:
        yield "the atrophy control (--controls noise sham atrophy)"
