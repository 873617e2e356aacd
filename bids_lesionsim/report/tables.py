"""The report's tables, as text. The numbers themselves are in the TSV files beside it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from bids_lesionsim.analysis.crossed import ALPHA
from bids_lesionsim.analysis.results import Results
from bids_lesionsim.analysis.rows import ALL, CASE
from bids_lesionsim.report import wording
from bids_lesionsim.report.wording import number
from bids_lesionsim.simulation.placement import Dropped

_MAX_ROWS = 200


@dataclass(frozen=True)
class Cell:
    """`style` holds classes of the style sheet."""

    text: str
    style: str = ""


@dataclass(frozen=True)
class Table:
    headings: list[Cell]
    rows: list[list[Cell]]
    n_left_out: int = 0


Column = Callable[[Any], Cell]


def text(name: str, style: str = "text") -> Column:
    def cell(row: Any) -> Cell:
        value = getattr(row, name)
        return Cell(wording.MISSING if pd.isna(value) else str(value), style)

    return cell


def figure(name: str, digits: int = 0, unit: str = "") -> Column:
    return lambda row: Cell(number(getattr(row, name), digits, unit=unit))


def structure(row: Any) -> Cell:
    name = "All structures" if row.structure == ALL else wording.structure_title(row.structure)
    return Cell(name, "text")


def listing(frame: pd.DataFrame, columns: Mapping[str, Column]) -> Table | None:
    """A row for each of the frame's, and a column for each heading."""
    rows = [[cell(row) for cell in columns.values()] for row in frame[:_MAX_ROWS].itertuples()]
    if not rows:
        return None
    headings = [
        Cell(heading, "text" if "text" in cell.style else "")
        for heading, cell in zip(columns, rows[0], strict=True)
    ]
    return Table(headings, rows, len(frame) - len(rows))


def by_method(frame: pd.DataFrame, keys: Mapping[str, Column], value: Column) -> Table | None:
    """The `keys` down the side and a column for each method. A row with no value is left out."""
    cells: dict[tuple[Cell, ...], dict[str, Cell]] = {}
    for row in frame.itertuples():
        cells.setdefault(tuple(key(row) for key in keys.values()), {})[row.method] = value(row)
    cells = {
        side: line
        for side, line in cells.items()
        if any(cell.text != wording.MISSING for cell in line.values())
    }
    if not cells:
        return None
    methods = frame["method"].unique()
    return Table(
        [*(Cell(key, "text") for key in keys), *map(Cell, methods)],
        [
            [*side, *(line.get(method, Cell(wording.MISSING)) for method in methods)]
            for side, line in cells.items()
        ],
    )


def _estimate(row: Any, digits: int = 2, *, signed: bool = True) -> Cell:
    style = "strong" if row.p_adjusted < ALPHA else ""
    return Cell(wording.estimate(row, digits, signed=signed), style)


def effects(
    frame: pd.DataFrame, measure: str, digits: int = 2, signed: bool = True
) -> Table | None:
    value = partial(_estimate, digits=digits, signed=signed)
    return by_method(frame[frame["measure"] == measure], {"Structure": structure}, value)


def ranking(frame: pd.DataFrame) -> Table | None:
    """Columns that the study cannot fill stay, so that their absence is seen."""
    places = {
        row.method: "–" if pd.isna(row.rank) else f"{row.rank:.0f}" for row in frame.itertuples()
    }

    def beaten(row: Any) -> Cell:
        others = row.steadier_than.split(", ")
        return Cell(
            ", ".join(places[name] for name in others if places.get(name, "–") != "–") or "–"
        )

    return listing(
        frame,
        {
            "": lambda row: Cell(places[row.method], "text"),
            "Method": text("method", "text strong"),
            "Error": figure("abs_change_pct", 2, "%"),
            "Sees": figure("atrophy_recovered_pct", 0, "%"),
            "Noise": figure("noise_abs_change_pct", 2, "%"),
            "Dice": figure("healthy_dice", 1),
            "Failed": figure("failure_pct", 1, "%"),
            "Beats": beaten,
        },
    )


def at_load(frame: pd.DataFrame, measure: str) -> Table | None:
    """`frame` is `stated_loads`."""
    return by_method(
        frame[frame["measure"] == measure].sort_values("stated_ml", kind="stable"),
        {"ml": figure("stated_ml"), "Structure": structure},
        lambda row: Cell(
            wording.estimate(row, signed=measure == "volume_bias_pct")
            + f", {wording.count_of(row.n_donors, 'donor')}" * bool(row.n_donors)
        ),
    )


def atrophy(frame: pd.DataFrame) -> Table | None:
    return by_method(
        frame.rename(columns={"recovered_pct": "estimate"}),
        {"Structure": structure},
        lambda row: Cell(wording.estimate(row, 0, signed=False)),
    )


def by_structure(frame: pd.DataFrame, column: str, digits: int) -> Table | None:
    return by_method(frame, {"Structure": structure}, figure(column, digits))


def comparisons(frame: pd.DataFrame) -> Table | None:
    names = {
        "abs_change_pct": "Absolute volume change (%), difference",
        "abs_change_ratio": "Absolute volume change, ratio",
        "surface_distance_ratio": "Surface movement, ratio",
        "dice": "Dice, difference",
    }
    overall = frame[frame["structure"] == ALL].dropna(subset="estimate")
    return listing(
        overall.sort_values("measure", kind="stable"),
        {
            "Measure": lambda row: Cell(names[row.measure], "text"),
            "Of": text("method"),
            "Against": text("other"),
            "Estimate": partial(_estimate, signed=False),
        },
    )


def fills(frame: pd.DataFrame) -> Table | None:
    names = {"error_pct": "Error (%)", "error_ratio_to_wmfill": "Error relative to wmfill"}
    return by_method(
        frame.assign(method=frame["remedy"]).dropna(subset="estimate"),
        {"": lambda row: Cell(names[row.measure], "text")},
        lambda row: Cell(wording.estimate(row, signed=False)),
    )


def placement(results: Results) -> Table | None:
    """For each donor, the mean over hosts of what became of its lesions."""
    lesions = _whole_donors_lesions(results)
    placed = lesions["status"] == "placed"
    donors = lesions.assign(
        placed=placed,
        placed_volume_mm3=lesions["placed_volume_mm3"].where(placed),
        donor_contrast=lesions["donor_contrast"].where(placed),
    ).groupby("donor")
    hosts = donors["host"].nunique()
    totals = donors[["placed", "donor_volume_mm3", "placed_volume_mm3"]].sum().div(hosts, axis=0)
    summary = totals.assign(hosts=hosts, lesions=donors.size() / hosts)
    return listing(
        summary.join(donors[["donor_contrast", "placed_contrast"]].median()).reset_index(),
        {
            "Donor": text("donor"),
            "Hosts": figure("hosts"),
            "Lesions": figure("lesions"),
            "Placed": figure("placed", 1),
            "Visible in donor (ml)": lambda row: Cell(number(row.donor_volume_mm3 / 1000)),
            "Volume placed (ml)": lambda row: Cell(number(row.placed_volume_mm3 / 1000)),
            "Contrast in donor": figure("donor_contrast", 2),
            "Contrast as placed": figure("placed_contrast", 2),
        },
    )


def dropped(results: Results) -> Table | None:
    """Shares of the drawn volume. What T1w does not show counts whatever became of its lesion."""
    lesions = _whole_donors_lesions(results)
    # Release 0.2.0 recorded only the volume that shows.
    drawn_mm3 = lesions.reindex(columns=["donor_drawn_mm3"])["donor_drawn_mm3"].sum(skipna=False)
    visible_mm3 = lesions["donor_volume_mm3"].sum()
    reasons = lesions[lesions["status"] == "dropped"].groupby("reason")["donor_volume_mm3"]
    shares = pd.DataFrame({"lesions": reasons.size(), "volume_mm3": reasons.sum()})
    if len(lesions):
        unseen = reasons.size().get(Dropped.INVISIBLE.value, 0), drawn_mm3 - visible_mm3
        shares.loc[Dropped.INVISIBLE.value] = unseen
    whole, whole_mm3 = ("visible", visible_mm3) if pd.isna(drawn_mm3) else ("drawn", drawn_mm3)
    shares["lesions_pct"] = 100 * shares["lesions"] / len(lesions)
    shares["volume_pct"] = 100 * shares["volume_mm3"] / whole_mm3
    return listing(
        shares.rename_axis("reason").reset_index(),
        {
            "Not placed because": text("reason"),
            "Of all lesions": figure("lesions_pct", 1, "%"),
            f"Of their {whole} volume": figure("volume_pct", 1, "%"),
        },
    )


def skipped(frame: pd.DataFrame) -> Table | None:
    groups = frame.groupby("case")
    return listing(
        groups.agg(hosts=("host", "nunique"), reason=("reason", "first")).reset_index(),
        {
            "Case": text("case"),
            "Hosts": figure("hosts"),
            "Reason, in the first of them": text("reason", "text prose"),
        },
    )


def failures(frame: pd.DataFrame) -> Table | None:
    """Those of one method with one message share a row."""
    groups = frame.groupby(["method", "status", "message"], dropna=False, sort=False)
    first = groups.head(1).assign(n_images=groups["case"].transform("size"))
    return listing(
        first,
        {
            "Method": text("method"),
            "Status": text("status"),
            "Images": figure("n_images"),
            "The first": lambda row: Cell(f"{row.host}, {row.case}", "text"),
            "Message": text("message", "text prose"),
            "Log": text("log"),
        },
    )


def doubts(frame: pd.DataFrame) -> Table | None:
    return listing(
        frame,
        {
            "Scan": text("host"),
            "On": text("images"),
            "With": text("methods"),
            "Doubt": text("message", "text prose"),
        },
    )


def _whole_donors_lesions(results: Results) -> pd.DataFrame:
    """Without the doses, but with the donors that had nothing to place."""
    whole = [each.loc[each["dose_ml"].isna(), CASE] for each in (results.cases, results.skipped)]
    return results.lesions.merge(pd.concat(whole))
