from datetime import date
from pathlib import Path

import pytest

from bids_lesionsim.errors import InputError
from bids_lesionsim.inputs.dates import read_dates, read_days
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.inputs.visits import read_series

TABLE = Path("sub-1_sessions.tsv")


@pytest.mark.parametrize(
    "cell",
    [
        *("2021-04-23", "2021-04-23T09:05:00.25Z", "2021-04-23 23:05:00+02:00", "2021/4/23"),
        *("20210423", "20210423090500", "44309", "44309,378", "'2021-04-23"),
        *("23/04/2021", "23.04.2021 09:05", "4/23/21 9:05 PM", "23-Apr-21", "23APR2021:09:05:00"),
        *("April 23rd, 2021", "Friday, 23 April 2021", "2021年4月23日"),
    ],
)
def test_a_date_is_read_however_it_was_saved(cell):
    assert read_dates([cell], TABLE) == {cell: date(2021, 4, 23)}


def test_one_clear_date_settles_its_column():
    assert read_dates(["03/04/2021", "23/04/2021"], TABLE)["03/04/2021"] == date(2021, 4, 3)
    assert read_dates(["03/04/2021", "04/23/2021"], TABLE)["03/04/2021"] == date(2021, 3, 4)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["03/04/2021", "2021-05-06"], "`03/04/2021` is ambiguous"),
        (["21.04.23"], "`21.04.23` is ambiguous"),
        (["23/04/2021", "04/23/2022"], "mixes dates"),
        *(([cell], "not a whole date") for cell in ("2021-04", "Apr-21", "2021-02-30", "09:05")),
    ],
)
def test_an_unclear_date_is_refused_by_name(cells, cause):
    with pytest.raises(InputError, match=f"sub-1_sessions.tsv.*{cause}"):
        read_dates(cells, TABLE)


def test_days_are_read_or_refused():
    cells = ("1095", "1095,0", "1 095", "1,095.00", "1095 days", "1.095E+03")
    assert {read_days(cell, TABLE) for cell in cells} == {1095}
    for cell, cause in (("1,095", "ambiguous"), ("3 months", "not a number"), ("inf", "not a")):
        with pytest.raises(InputError, match=cause):
            read_days(cell, TABLE)


def series_in(root, scans, tables, **selection):
    """No voxel is read, so empty files serve."""
    for scan in scans.split():
        folders = [part for part in scan.split("_") if part.startswith(("sub", "ses"))]
        (folder := root.joinpath(*folders, "anat")).mkdir(parents=True, exist_ok=True)
        (folder / f"{scan}_T1w.nii.gz").touch()
    for name, text in tables.items():
        (root / name).write_text(text.replace(" ", "\t").replace(";", "\n"))
    return [
        (s.person, [scan.name for scan in s.scans], list(s.days))
        for s in read_series(root, Selection(validate=False, **selection))
    ]


def test_without_times_visits_go_in_natural_order(tmp_path):
    found = series_in(tmp_path, "sub-1_ses-10 sub-1_ses-2 sub-2_ses-1", {})
    assert found == [("1", ["sub-1_ses-2", "sub-1_ses-10"], [None, None])]


def test_time_outranks_names_and_may_be_partly_unknown(tmp_path):
    tables = {"sub-1/sub-1_sessions.tsv": "session_id Days;1 365;ses-02 0;ses-03 n/a"}
    found = series_in(tmp_path, "sub-1_ses-01 sub-1_ses-02 sub-1_ses-03", tables)
    assert found == [("1", ["sub-1_ses-02", "sub-1_ses-01", "sub-1_ses-03"], [0, 365, None])]


def test_dates_come_from_either_table_and_must_agree_with_days(tmp_path):
    tables = {
        "sub-1/ses-a/sub-1_ses-a_scans.tsv": (
            "filename acq_time;anat/sub-1_ses-a_FLAIR.nii.gz 2019-01-01;"
            "anat/sub-1_ses-a_T1w.nii.gz 2020-01-01T23:00:00"
        ),
        "sub-1/sub-1_sessions.tsv": "session_id acq_time;ses-b 2021-01-01T08:00:00",
    }
    ((_, _, days),) = series_in(tmp_path, "sub-1_ses-a sub-1_ses-b", tables)
    assert days[1] - days[0] == 366
    tables = {"sessions.tsv": "participant_id session_id days;sub-1 ses-a 0;sub-1 ses-b 180"}
    with pytest.raises(InputError, match="366 days by `acq_time`, and 180 by `days`"):
        series_in(tmp_path, "", tables)


def test_a_visit_takes_the_scan_that_is_most_like_the_others(tmp_path):
    scans = "sub-1_ses-1_acq-a sub-1_ses-1_acq-b sub-1_ses-2_acq-b_ce-gad sub-1_ses-2_acq-b_run-2"
    ((_, names, _),) = series_in(tmp_path, scans, {})
    assert names == ["sub-1_ses-1_acq-b", "sub-1_ses-2_acq-b_run-2"]


def test_a_job_for_one_subject_takes_the_whole_person(tmp_path):
    tables = {"participants.tsv": "participant_id person days;sub-1 Ann 90;sub-2 Ann 0;sub-3 Bo 0"}
    found = series_in(tmp_path, "sub-1 sub-2 sub-3", tables, participants="1")
    assert found == [("Ann", ["sub-2", "sub-1"], [0, 90])]
