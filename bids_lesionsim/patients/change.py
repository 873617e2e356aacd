"""`lesionsim change`: how much each structure changed between a person's visits."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from bids_lesionsim import store
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import InputError, MissingInputError, OutputError, UsageError
from bids_lesionsim.inputs.assessment import check_atlases
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.inputs.validation import check_scans
from bids_lesionsim.inputs.visits import Series, read_series
from bids_lesionsim.longitudinal.results import COLUMNS, Change
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.patients.change_dataset import measure_dataset
from bids_lesionsim.patients.change_person import measure_person, table_row, versions
from bids_lesionsim.patients.processing import GENERATOR
from bids_lesionsim.patients.running import PathLike, patient_atlases
from bids_lesionsim.patients.single_file import is_ours, lone_scan
from bids_lesionsim.version import __version__
from bids_lesionsim.workflow.resources import Resources, user_folder
from bids_lesionsim.workflow.shared_tables import rewrite_table
from bids_lesionsim.workflow.workspace import Workspace

_MOST_LISTED = 20


def change(
    scans: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    lesion_masks: Sequence[PathLike | None] | None = None,
    mask_drawn_on: Sequence[PathLike | None] | None = None,
    days: float | None = None,
    group_by: str | None = None,
    atlas_dir: PathLike | None = None,
    selection: Selection | None = None,
    nprocs: int | None = None,
    work_dir: PathLike | None = None,
    overwrite: bool = False,
    retry_failed: bool = False,
) -> list[Change]:
    """Measure each structure's change between two scans, or between all visits in a BIDS dataset.

    Parameters
    ----------
    scans : path, or two paths
        A BIDS dataset; or one person's baseline and follow-up T1w images.
    output : path
        A folder, for ``change.tsv`` and ``change.html``.
    lesion_masks : two paths, optional
        The lesions of each of two scans; either may be None. A dataset holds its own masks.
    mask_drawn_on : two paths, optional
        The images, such as FLAIRs, in whose spaces those masks lie, if not the T1w's.
    days : float, optional
        The time between two scans. A dataset holds its own times.
    group_by : str, optional
        A column of participants.tsv. Each of its values gets a mean of its own.
    atlas_dir : path, optional
        A BIDS dataset of labelled scans. By default, those of ``lesionsim fetch``.
    selection : Selection, optional
        Which scans of a dataset to take.
    nprocs : int, optional
        Cores to use. By default, all that this job may.
    work_dir : path, optional
        For the prepared atlases and scratch files.
    overwrite : bool
        Replace our earlier results where their inputs or tools have changed.
    retry_failed : bool
        Give a dataset's failed people another try.

    Returns
    -------
    list of Change
        The rows of ``change.tsv``. A change that cannot be trusted is None; `warnings` says why.

    Raises
    ------
    LesionSimError
        If an input cannot be used, or if nothing could be measured, as for two different people.

    Examples
    --------
    >>> rows = change(["2021.nii.gz", "2023.nii.gz"], "out", days=730)
    >>> thalamus = next(row for row in rows if row.structure == "Thalamus")
    >>> shrank = thalamus.change_pct < -2 * thalamus.error_pct
    """
    selection, out = selection or Selection(), OutputFolder(Path(output).resolve())
    paths = [
        Path(p).absolute() for p in ([scans] if isinstance(scans, str | os.PathLike) else scans)
    ]
    if out.root.is_file():
        raise OutputError(f"{output} is a file. Give a folder for the results.")
    if len(paths) == 1 and not paths[0].is_file():
        if lesion_masks or mask_drawn_on or days is not None:
            raise UsageError(
                f"{paths[0]} is a dataset, and holds its own masks and times. Leave out "
                "--lesion-mask, --mask-drawn-on and --days."
            )
        if not (people := read_series(paths[0], selection)):
            return _nobody(paths[0], selection)
        rows = measure_dataset(
            people,
            patient_atlases(atlas_dir, selection),
            out,
            Resources.of(work_dir or out.work, nprocs),
            group_by=group_by,
            overwrite=overwrite,
            retry_failed=retry_failed,
        )
        _require_any(rows)
        return rows
    if group_by or selection.participants or selection.sessions:
        raise UsageError("--group-by, --participant-label and --session-label need a dataset.")
    pair = _pair(paths, lesion_masks or (None, None), mask_drawn_on or (None, None), days)
    resources = Resources.of(work_dir or user_folder(), nprocs)
    return _measure_pair(pair, patient_atlases(atlas_dir, selection), out, resources, overwrite)


def _nobody(root: Path, selection: Selection) -> list[Change]:
    """A job for a subject who has not come back yet is no mistake."""
    if selection.participants:
        return []
    raise MissingInputError(
        f"Nobody in {root} has two visits. Put each in a ses-* folder; or, if they are under "
        "several subjects, give those one `person` in participants.tsv."
    )


def _pair(
    paths: Sequence[Path],
    masks: Sequence[PathLike | None],
    drawn_on: Sequence[PathLike | None],
    days: float | None,
) -> Series:
    if len(paths) != 2 or any(path.is_dir() for path in paths):
        raise UsageError("Give two T1w scans of one person, or one BIDS dataset.")
    if len(masks) != 2 or len(drawn_on) != 2:
        raise UsageError("Give two lesion masks, and two images that they are drawn on, or none.")
    if days is not None and not 0 <= days < math.inf:
        raise UsageError(f"--days is {days:g}. Give the earlier scan first, and the days between.")
    first, second = map(lone_scan, paths, masks, drawn_on)
    if first.name == second.name:
        # Tools give every scan one name, in a folder of its own.
        home = os.path.commonpath([path.parent for path in paths])
        names = [path.relative_to(home).as_posix() for path in paths]
        names = names if names[0] != names[1] else [f"{names[0]} ({n})" for n in (1, 2)]
        first, second = replace(first, name=names[0]), replace(second, name=names[1])
    return Series(first.person, [first, second], [0, days])


def _measure_pair(
    pair: Series, atlases: Sequence[Atlas], out: OutputFolder, resources: Resources, overwrite: bool
) -> list[Change]:
    sidecar, page = out.change_table.with_suffix(".json"), out.change_page()
    if present := [path for path in (out.change_table, page, sidecar) if path.exists()]:
        if not is_ours(sidecar):
            raise OutputError(f"{present[0]} is not a pair's result. Choose another folder.")
        if out.change_table.exists() and not overwrite:
            raise OutputError(f"{present[0]} exists. Choose another folder, or pass --overwrite.")
    check_scans(pair.scans, resources.nprocs)
    check_atlases(atlases, resources.nprocs, resources.cache)
    with threadpool_limits(1), store.scratch_folder(resources.work_dir) as scratch:
        workspace = Workspace(scratch, resources.cache, out.root / "change.log", resources.nprocs)
        out.root.mkdir(parents=True, exist_ok=True)
        rows = measure_person(pair, atlases, scratch / page.name, workspace)
        if not out.change_table.exists():
            # Else the reason replaces an earlier result, which would pass for this pair's.
            _require_any(rows)
        # The sidecar first: it marks the files beside it as ours.
        store.write_json(sidecar, {"Versions": {GENERATOR: __version__, **versions()}})
        store.write_bytes(page, (scratch / page.name).read_bytes())
    rewrite_table(out, out.change_table, list(map(table_row, rows)), COLUMNS)
    _require_any(rows)
    return rows


def _require_any(rows: Sequence[Change]) -> None:
    if all(row.change_pct is None for row in rows):
        reasons = list(dict.fromkeys(f"\n  {warning}" for row in rows for warning in row.warnings))
        raise InputError(f"No change could be measured.{''.join(reasons[:_MOST_LISTED])}")
