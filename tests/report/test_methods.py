from dataclasses import replace

import pandas as pd
import pytest

from bids_lesionsim.report import methods_paragraph
from bids_lesionsim.report.doubts import condensed
from bids_lesionsim.segmenters.fusion.training import FEWEST_PEOPLE
from bids_lesionsim.segmenters.methods import parse_method
from tests.analysis.made_up import made_up_results

STUDY = made_up_results(n_people=2, n_donors=2, methods=())


def described(name, versions, people=15):
    ran = {"method_versions": {name: versions}, "atlas_people": frozenset([people])}
    return methods_paragraph.segmenters(replace(STUDY.provenance, **ran))[name].text


@pytest.mark.parametrize(
    ("version", "people", "corrected"),
    [("1", 15, False), ("2", FEWEST_PEOPLE, True), ("2", FEWEST_PEOPLE - 1, False)],
)
def test_the_corrector_is_named_only_where_it_ran(version, people, corrected):
    assert ("corrective learning" in described("fusion", {"fusion": version}, people)) == corrected


def test_an_outside_tool_is_named_with_its_release_and_an_import_is_not_taken_for_it():
    assert described("first", {"run_first_all": "FSL 6.0.7"}) == "FIRST, from FSL 6.0.7"
    assert "made elsewhere" in described("first", {"origin": "imported"})


def test_each_dose_is_given_with_the_methods_that_had_it():
    table = pd.DataFrame({"dose_ml": [1.5, 5, 5, 7], "method": [*"aaba"], "estimate": 1.0})
    text = methods_paragraph.doses([1.5, 5, 7], table, 2)
    assert text == "1.5 and 7 ml (for a alone) and 5 ml"


def test_a_masks_flaw_is_given_with_its_size():
    none, eroded, missed = (
        methods_paragraph.flaw(parse_method(f"a+fill{flaw}")) for flaw in ("", "+erode2", "+miss30")
    )
    assert not none
    assert "eroded by 2 mm" in eroded
    assert "30% of its lesions" in missed


def test_one_doubt_on_many_cases_is_one_line():
    first, second = STUDY.cases.host.unique()
    shaken = STUDY.cases.query("host == @first")
    findings = pd.concat(
        [
            shaken.assign(method="a", message=[f"Motion of {i}.5." for i in range(len(shaken))]),
            shaken.assign(method="b", message="Motion of 12.0."),
            shaken[:4].assign(method="a", message="Too large."),
            shaken[:1].assign(host=second, method="a", message="Too large."),
        ],
        ignore_index=True,
    )
    assert condensed(findings, STUDY.cases).to_numpy().tolist() == [
        [first, "every image", "a, b", "Motion of 0.5."],
        [first, f"4 of {len(shaken)} images", "a", "Too large."],
        [second, "healthy", "a", "Too large."],
    ]
