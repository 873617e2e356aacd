"""The paper's Tables 1 to 5 and the figures that its text quotes, from tables of the analysis."""

from typing import Any

import pandas as pd

from bids_lesionsim.analysis.crossed import ALPHA
from bids_lesionsim.analysis.rows import POOLED
from bids_lesionsim.report import wording
from bids_lesionsim.report.tables import (
    Cell,
    Column,
    Table,
    by_method,
    figure,
    listing,
    structure,
    text,
)
from bids_lesionsim.report.wording import number


def hosts(frame: pd.DataFrame) -> Table | None:
    return listing(
        frame.assign(age=frame["age"].astype("string").str.removesuffix(".0")),
        {
            "Host": text("host"),
            "Database": text("database"),
            "Age": text("age", ""),
            "Scanner": text("scanner"),
            "Voxels": text("shape"),
            "Voxel (mm)": text("voxel_mm"),
        },
    )


def donors(frame: pd.DataFrame) -> Table | None:
    return listing(
        frame,
        {
            "Database": text("dataset"),
            "Donors": figure("n_donors"),
            "Scanner": text("scanner"),
            "Voxels": text("shape"),
            "Voxel (mm)": text("voxel_mm"),
            "Visible on T1w (ml)": _range("load_ml", 2),
            "Lesions": _range("lesions", 0),
            "Lesion size (mm³)": _range("lesion_mm3", 0),
        },
    )


def dice(frame: pd.DataFrame) -> Table | None:
    rivals = frame["method"].nunique() > 1

    def value(row: Any) -> Cell:
        style = "best " * row.best + "strong" * row.significantly_best
        return Cell(_mean_sd(row).text, style if rivals else "")

    order = pd.factorize(frame["structure"])[0].argsort(kind="stable")
    return by_method(frame.iloc[order], {"Structure": structure, **_database(frame)}, value)


def ranks(frame: pd.DataFrame) -> Table | None:
    columns = {"Rank": figure("rank"), "Method": text("method"), "μ ± σ": _mean_sd}
    return listing(frame.dropna(subset="mean"), {**_database(frame), **columns})


def mean_changes(frame: pd.DataFrame) -> Table | None:
    names = {"delta_dice": "Dice", "delta_volume_mm3": "Volume (mm³)"}
    keys = {"Change in": lambda row: Cell(names[row.measure], "text"), **_database(frame)}
    return by_method(frame.sort_values("measure", kind="stable"), keys, _mean_sd)


def lesion_counts(frame: pd.DataFrame) -> Table | None:
    return listing(
        frame[(frame["database"] == POOLED) & (frame["n_cases"] > 0)],
        {"Structure": structure, "With a lesion": figure("n_overlaid"), "Of": figure("n_cases")},
    )


def correlations(frame: pd.DataFrame, measure: str) -> Table | None:
    return by_method(
        frame[(frame["database"] == POOLED) & (frame["measure"] == measure)],
        {"Structure": structure},
        lambda row: Cell(number(row.r), "strong" if row.p < ALPHA else ""),
    )


def _database(frame: pd.DataFrame) -> dict[str, Column]:
    return {"Database": text("database")} if frame["database"].nunique() > 1 else {}


def _range(name: str, digits: int) -> Column:
    return lambda row: Cell(
        wording.span(getattr(row, f"min_{name}"), getattr(row, f"max_{name}"), digits)
    )


def _mean_sd(row: Any) -> Cell:
    return Cell(number(row.mean) + ("" if pd.isna(row.sd) else f" ± {number(row.sd)}"))
