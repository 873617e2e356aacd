"""A Results paragraph, to be pasted into a paper."""

from collections.abc import Iterator

import pandas as pd

from bids_lesionsim.analysis.rows import ALL
from bids_lesionsim.report import wording
from bids_lesionsim.report.advice import gain
from bids_lesionsim.report.headline import NEW_LESIONS_ML, Headline
from bids_lesionsim.report.wording import count_of, percent, sample, share


def results_paragraph(found: Headline) -> str:
    design = found.design
    lightest_ml, heaviest_ml = design["stated_range_ml"]
    sentences = [
        f"Lesion loads of {wording.span(lightest_ml, heaviest_ml, 1)} ml "
        f"({wording.LOADS[design['load_column']]}) from {count_of(design['n_donors'], 'donor')} "
        f"were grafted into scans of {count_of(design['n_lesioned_people'], 'person', 'people')}, "
        f"giving {count_of(design['n_lesion_cases'], 'image')} with a whole load."
    ]
    for tool in found.tools:
        sentences += _of_tool(found, tool)
    sentences += [
        f"{row.method} failed on {row.n_failed:,} of {count_of(row.n_cases, 'image')}."
        for row in found.tables["ranking"].itertuples()
        if row.n_failed
    ]
    return " ".join(sentences)


def _of_tool(found: Headline, tool: str) -> Iterator[str]:
    recovered = found.recovered_pct(tool, ALL)
    if found.is_blind(tool):
        if pd.isna(recovered):
            yield f"The volumes of {tool} never changed, and it was not ranked."
        else:
            yield f"{tool} recovered {share(recovered)} of known atrophy and was not ranked."
    if tool not in found.sighted:
        return
    if found.has_headline(tool):
        yield from _of_headline(found, tool)
    worst = found.most_changed(tool)[0]
    low, high = found.extremes(tool, worst.structure)
    yield (
        f"With {tool}, whole loads changed the {wording.structure(worst.structure)} most (mean "
        f"absolute change {percent(worst.estimate)}, range "
        f"{wording.span(low.min_pct, high.max_pct, 1, signed=True)}%)."
    )
    if pd.notna(recovered):
        yield f"It recovered {share(recovered)} of known atrophy, averaged over the structures."
    for remedy in found.remedies(tool):
        gained = bool(found.row("gains", remedy, ALL).gain_pct > 0)
        verdict = "significant" if found.is_shown_steadier(remedy, tool) else "no significant"
        test = f" ({verdict} gain overall)" * (found.can_test and gained)
        yield f"With {remedy}, the mean absolute change was {gain(found, remedy)}{test}."


def _of_headline(found: Headline, tool: str) -> Iterator[str]:
    bias, size = (found.effect(tool, name) for name in ("volume_bias_pct", "abs_change_pct"))
    details = [*_interval(bias.low, bias.high), f"mean absolute change {percent(size.estimate)}"]
    if pd.notna(bias.p_adjusted):
        details.append(f"Holm-adjusted {wording.p_value(bias.p_adjusted)}")
    yield (
        f"With {tool}, the volume of the {found.words} changed by "
        f"{percent(bias.estimate, signed=True)} on average ({'; '.join(details)})."
    )
    if (new := found.new_lesions(tool)) and new.at_load:
        details = [*_interval(new.low, new.high), sample(new.n_people, new.n_donors)]
        yield (
            f"At {NEW_LESIONS_ML:g} ml, it changed by {percent(new.bias_pct, signed=True)} "
            f"({'; '.join(details)})."
        )
    if (rescan := found.row("rescans", tool, found.structure)).n_people:
        yield (
            f"Between two real scans of one person it differed on average by "
            f"{percent(rescan.abs_difference_pct)} "
            f"({count_of(rescan.n_people, 'person', 'people')})."
        )


def _interval(low: float, high: float) -> list[str]:
    return [f"95% CI {wording.span(low, high, signed=True)}%"] * pd.notna(low)
