import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_lesionsim.errors import InputError
from bids_lesionsim.tsv import read_rows, read_table, write_table


def test_labels_numbers_and_gaps_come_back(tmp_path):
    frame = pd.DataFrame({"donor": ["007", None], "change": [-1.25, None], "note": ["NA", "b"]})
    write_table(tmp_path / "a.tsv", frame)
    assert (tmp_path / "a.tsv").read_text().splitlines()[2] == "n/a\tn/a\tb"
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.tsv"), frame)


def test_a_spreadsheet_finds_no_formula(tmp_path):
    write_table(
        tmp_path / "a.tsv", pd.DataFrame({"=A1": ["=1+1", "@x\t=1", "\r-x"], "n": [-1, 2, 3]})
    )
    assert (tmp_path / "a.tsv").read_text() == "'=A1\tn\n'=1+1\t-1\n'@x =1\t2\n' -x\t3\n"


@given(st.lists(st.text("=+-@'\" 01aé", max_size=5), min_size=1, max_size=4))
def test_any_text_comes_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("table") / "a.tsv"
    write_table(path, pd.DataFrame({"n": 1, "person": texts}))
    assert read_table(path)["person"].tolist() == texts


@pytest.mark.parametrize(
    "text",
    [
        "index\tname\n1\tété\n2\tn/a\n",
        "\ufeffindex\tname\r\n1\tété\r\n2\t\r\n",
        "\n Index \tNAME\t\n\t\n 1\t\xa0e\u0301té \t\n\n2",
        '"index"\t"name"\r"1"\t"été"\r2\tN/A\r',
    ],
)
def test_tables_as_people_keep_them(tmp_path, text):
    (tmp_path / "a.tsv").write_bytes(text.encode())
    assert read_rows(tmp_path / "a.tsv", "index") == [{"index": "1", "name": "été"}, {"index": "2"}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no column `index`"),
        (b"index,name\n1,a\n", "with tabs"),
        (b"index\tname\n1\t\xe9\n", "UTF-8"),
        (b"index\tIndex\n1\t2\n", "two columns"),
        (b"index\tname\n1\t\ta\n", "does not fit"),
        (b'index\tname\n1\t"a\n2\tb\n', "does not fit"),
    ],
)
def test_tables_that_would_be_misread_are_refused(tmp_path, content, cause):
    (tmp_path / "a.tsv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_rows(tmp_path / "a.tsv", "index")
