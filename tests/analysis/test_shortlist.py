from dataclasses import replace

import pytest

from bids_lesionsim.analysis.rows import scored_rows
from bids_lesionsim.analysis.shortlist import select_donors, select_hosts
from bids_lesionsim.cli.tools import main
from tests.analysis.made_up import NAMES, made_up_results


def with_metric(results, name, values):
    return replace(results, metrics=results.metrics.assign(**{name: values}))


def chosen(table, unit):
    return table.loc[table.selected, unit].tolist()


def test_hosts_are_near_the_median_and_no_outlier_and_different_people():
    results = made_up_results(n_people=9, n_rescans=1, n_donors=0)
    rows = scored_rows(results)
    dice = rows.person.astype(int).map(
        dict(enumerate([80.1, 80, 79.9, 81, 78, 82, 77.8, 82.5, 78.2], 1))
    )
    brainstem = (rows.structure == "Brain-Stem") & (rows.method == "first")
    dice[brainstem & (rows.person == "02")] = 70
    dice[(rows.method == "first") & (rows.person == "03")] = float("nan")
    table = select_hosts(with_metric(results, "dice", dice), 2)
    assert chosen(table, "host") == ["sub-01_ses-1", "sub-04_ses-1"]
    assert table.person.tolist()[-2:] == ["02", "03"]


def test_each_database_gives_its_own_hosts():
    table = select_hosts(made_up_results(n_people=10, n_donors=0, databases=("a", "b")), 2)
    assert chosen(table, "database") == ["a", "a", "b", "b"]


def test_donors_cover_the_structures_and_then_span_the_loads():
    results = made_up_results(n_donors=9)
    rows = scored_rows(results)
    pallidum = rows.structure == NAMES[6]
    overlaid = ((rows.donor == "p05") & pallidum) | (rows.donor.isin(["p08", "p09"]) & ~pallidum)
    table = select_donors(with_metric(results, "overlaid", overlaid.astype(float)), 3)
    assert chosen(table, "donor") == ["p09", "p05", "p01"]
    assert table.structures[1] == "L.Pal"


def test_a_donor_scanned_twice_is_taken_once():
    results = made_up_results(n_donors=3, methods=())
    cases = results.cases.replace({"donor_person": {"p01": "p03"}})
    assert chosen(select_donors(replace(results, cases=cases), 25), "donor") == ["p03", "p02"]


@pytest.mark.parametrize(
    ("study", "code", "words"),
    [
        ({}, 0, "Chosen donors: p0"),
        ({"n_donors": 0}, 0, "Chosen hosts: sub-0"),
        ({"methods": ()}, 0, "by load alone"),
        ({"n_donors": 0, "manual_labels": False}, 65, "nothing to choose from"),
    ],
)
def test_the_command_says_what_it_chose_or_what_it_lacks(
    study, code, words, tmp_path, monkeypatch, capsys
):
    results = made_up_results(**study)
    monkeypatch.setattr("bids_lesionsim.study.gather.read_results", lambda *_, **__: results)
    assert main(["select", str(tmp_path)]) == code
    assert words in "".join(capsys.readouterr())
