"""Every released format of `records/` must keep opening. Add a format; never edit one."""

from bids_lesionsim import store
from bids_lesionsim.study.gather import read_results

SETTINGS = {"registration": '"niftyreg"', "blur_sigma_mm": "1.0"}
HOST = {"dataset": "Ours", "person": "007", "traits": {"age": "31"}, "has_labels": False}


def record(status="ok", *, message="", facts=None, terms=None, needs=None):
    return {
        "status": status,
        "message": message,
        "facts": facts or {},
        "terms": terms or {},
        "needs": needs or {},
        "files": {},
        "algorithm": "",
        "digest": "d1",
    }


FORMAT_1 = {
    "terms.json": {
        "FormatVersion": 1,
        "Terms": {"settings": SETTINGS, "simulation tools": {}, "method first": {"FSL": "6.0"}},
    },
    "plans/a.json": {
        "started": "2027-01-02T10:00:00+00:00",
        "plan": {
            "hosts": {"sub-007": HOST},
            "donors": {},
            "cases": [{"kind": "healthy", "donor": None, "dose_ml": None, "repeat": None}],
            "methods": ["first"],
            "datasets": ["Ours"],
            "synthetic": False,
        },
    },
    "tasks/case/sub-007/healthy.json": record(facts={"shape": "2 x 2 x 2"}),
    "tasks/seg-first/sub-007/healthy.json": record(
        "timeout",
        message="too slow",
        terms={"method first": "9ac2f9bccdac345d"},
        needs={"case/sub-007/healthy": "d1"},
    ),
}


def test_format_1_opens(tmp_path):
    for name, content in FORMAT_1.items():
        store.write_json(tmp_path / "records" / name, content)
    results = read_results(tmp_path, allow_incomplete=True)
    (case,) = results.cases.to_dict("records")
    assert (case["person"], case["age"], case["shape"]) == ("007", "31", "2 x 2 x 2")
    assert results.failures[["status", "message"]].to_numpy().tolist() == [["timeout", "too slow"]]
    assert results.provenance.settings.registration == "niftyreg"
    assert results.provenance.method_versions == {"first": {"FSL": "6.0"}}
