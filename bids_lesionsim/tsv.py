"""Tab-separated tables: ours, which keep users' text as text, and those that people keep."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bids_lesionsim import store
from bids_lesionsim.errors import InputError
from bids_lesionsim.store import require_file

if TYPE_CHECKING:
    import pandas as pd

Row = Mapping[str, Any]

MISSING = "n/a"
# Columns of labels, in which `007` is not the number 7.
TEXT_COLUMNS = (
    "host",
    "dataset",
    "person",
    "case",
    "donor",
    "participant_id",
    "subject",
    "session",
)

# How R, pandas, Excel, databases, SAS and people write an empty cell.
_BLANK = re.compile(r"#?n/a|<?na>?|n\.a\.?|nan|null|\\n|[-–—.?]*", re.IGNORECASE)
# What a spreadsheet would run gets a leading quote; so does a leading quote, to be reversible.
_NEEDS_QUOTE = re.compile(r"\s*[=+\-@']")


def write_rows(path: Path, rows: Sequence[Row], columns: Sequence[str] | None = None) -> None:
    """`columns` defaults to the first row's. A cell that is absent, None or NaN is `n/a`."""
    store.write_text(path, format_rows(rows, list(rows[0]) if columns is None else columns))


def write_table(path: Path, frame: "pd.DataFrame") -> None:
    write_rows(path, frame_rows(frame), list(frame.columns))


def frame_rows(frame: "pd.DataFrame") -> list[Row]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def format_rows(rows: Iterable[Row], columns: Sequence[str]) -> str:
    text = io.StringIO()
    table = csv.writer(text, "excel-tab", lineterminator="\n")
    table.writerow(map(_quoted, columns))
    table.writerows([_quoted(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def read_table(path: Path) -> "pd.DataFrame":
    """Undo `write_table`."""
    import pandas as pd

    require_file(path)
    try:
        frame = pd.read_csv(
            path,
            sep="\t",
            dtype=dict.fromkeys(TEXT_COLUMNS, str),
            na_values=[MISSING],
            keep_default_na=False,
        )
    except ValueError as error:
        raise InputError(f"{path} is not a table ({error}). Repair or remove it.") from error
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        frame[column] = frame[column].map(_unquoted)
    return frame.rename(columns=_unquoted)


def read_rows(path: Path, *required: str) -> list[dict[str, str]]:
    """The rows of a table that a person keeps, by lower-case column, less their empty cells."""
    require_file(path)
    try:
        text = io.StringIO(path.read_text(encoding="utf-8-sig"))
        lines = [[cell.strip() for cell in line] for line in csv.reader(text, "excel-tab")]
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, with tabs.") from error
    header, *rows = [line for line in lines if any(line)] or [[]]
    columns = [column_name(name) for name in header]
    for name in required:
        if name not in columns:
            raise InputError(
                f"{path} has no column `{name}`: its first row is {header}. "
                "Put the column names there, and part the columns with tabs."
            )
    if repeated := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise InputError(f"{path} has two columns named `{repeated[0]}`. Rename one.")
    for row in rows:
        if any(row[len(columns) :]) or any("\n" in cell and "\t" in cell for cell in row):
            raise InputError(
                f"{path}: the row of `{row[0]}` does not fit the columns. "
                "Remove its stray tab or quotation mark."
            )
    return [
        {
            name: unicodedata.normalize("NFC", " ".join(cell.split()))
            for name, cell in zip(columns, row, strict=False)
            if name and not _BLANK.fullmatch(cell)
        }
        for row in rows
    ]


def column_name(heading: str) -> str:
    """`Site Name` is `site_name`."""
    return "_".join(heading.lower().split())


def _quoted(cell: Any) -> Any:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return MISSING
    if not isinstance(cell, str):
        return cell
    # A row is one line, and a cell has no tab, even for readers that know no quotation marks.
    text = re.sub(r"[\t\r\n]+", " ", cell)
    return f"'{text}" if _NEEDS_QUOTE.match(text) else text


def _unquoted(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) else cell
