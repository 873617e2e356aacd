"""A study's cases, laid out for other programs: a raw BIDS dataset, or an nnU-Net training set."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from bids_lesionsim import store
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.derivatives import authoring
from bids_lesionsim.derivatives.imported import exported_label
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import InputError, OutputError
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask, write_volume
from bids_lesionsim.imaging.volume import Labels
from bids_lesionsim.inputs.filenames import CONTRASTS
from bids_lesionsim.tsv import write_table
from bids_lesionsim.version import __version__

Target = Literal["structures", "lesions"]

_MAX_FOLDS = 5
_COLUMNS = {
    "host": "The healthy scan that this image was made from",
    "case": "The case's name in the study",
    "kind": "healthy, lesion, sham or noise",
    "person": "Whose scan the host is",
    "donor": "The MS patient whose lesions, or whose lesions' places, were used",
    "dose_ml": "The lesion volume that was asked for, in ml",
    "load_ml": "The lesion volume that was placed, in ml",
}
_README = """\
Healthy scans with and without simulated MS lesions, exported by bids_lesionsim.
Each subject is one case of the study: participants.tsv says which.
The images derive from the study's source datasets, whose terms of use apply to them.
"""


def export_bids(out: OutputFolder, cases: pd.DataFrame, destination: Path) -> None:
    """Each row of `cases` becomes a subject, and participants.tsv is the mapping table."""
    _require_empty(destination)
    masks = destination / "derivatives" / "lesions"
    table = _mapping(out, cases)
    for subject, host, case, kind in table[["participant_id", "host", "case", "kind"]].to_numpy():
        stem = f"{subject}/anat/{subject}"
        for suffix in ("T1w", *CONTRASTS):
            if (image := out.image(host, case, suffix)).exists():
                _copy(image, destination / f"{stem}_{suffix}.nii.gz")
        if kind == "lesion":
            _copy(out.lesion_mask(host, case), masks / f"{stem}_label-L_mask.nii.gz")

    generated_by = [{"Name": "bids_lesionsim", "Version": __version__}]
    if masks.exists():
        authoring.write_description(masks, "Placed lesions", "derivative", GeneratedBy=generated_by)
    write_table(destination / "participants.tsv", table)
    meanings = {column: {"Description": meaning} for column, meaning in _COLUMNS.items()}
    store.write_json(destination / "participants.json", meanings)
    store.write_text(destination / "README", _README)
    # Last, so that an export that was cut short is no dataset.
    authoring.write_description(destination, "Simulated lesions", "raw", GeneratedBy=generated_by)


def export_nnunet(
    out: OutputFolder, cases: pd.DataFrame, destination: Path, target: Target = "structures"
) -> int:
    """Write the healthy and lesion cases that have `target`'s labels, and return their number.

    Controls are left out: a sham holds a second person's tissue, which would cross the splits.
    """
    _require_empty(destination)
    cases = cases[cases["kind"].isin(["healthy", "lesion"])]
    if target == "structures":
        cases = cases[cases["host"].map(lambda host: out.manual_labels(host).exists())]
        if cases.empty:
            raise InputError(f"No host in {out.root} has manual labels. Use --target lesions.")
    table = _mapping(out, cases)
    names = table.pop("participant_id").str.removeprefix("sub-")
    table.insert(0, "identifier", names)
    splits = list(split_cases(names.tolist(), cases["person"].tolist(), _patients(cases)))

    for name, host, case, kind in table[["identifier", "host", "case", "kind"]].to_numpy():
        _copy(out.image(host, case), destination / "imagesTr" / f"{name}_0000.nii.gz")
        labels = (
            _structures(out, host) if target == "structures" else _lesions(out, host, case, kind)
        )
        write_volume(destination / "labelsTr" / f"{name}.nii.gz", labels)
    write_table(destination / "cases.tsv", table)
    store.write_json(destination / "splits_final.json", splits)
    classes = [s.name for s in PAPER_STRUCTURES] if target == "structures" else ["lesion"]
    description = {
        "channel_names": {"0": "T1w"},
        "labels": {name: value for value, name in enumerate(["background", *classes])},
        "numTraining": len(table),
        "file_ending": ".nii.gz",
    }
    store.write_json(destination / "dataset.json", description)
    return len(table)


def split_cases(
    names: Sequence[str], people: Sequence[str], patients: Sequence[str | None]
) -> Iterator[dict[str, list[str]]]:
    """Folds in which no person and no patient is on both sides.

    A case that joins a held-out person to a training patient, or the reverse, sits the fold out.
    """
    groups = sorted(set(people)), sorted({patient for patient in patients if patient})
    n_folds = min(_MAX_FOLDS, *(len(group) for group in groups if group))
    if n_folds < 2:
        raise InputError(
            f"The cases come from {len(groups[0])} people and {len(groups[1])} patients. "
            "To keep each on one side of a split, add hosts or donors until there are two of each."
        )
    person_fold, patient_fold = ({n: i % n_folds for i, n in enumerate(g)} for g in groups)
    folds = [
        {person_fold[person], patient_fold[patient] if patient else person_fold[person]}
        for person, patient in zip(people, patients, strict=True)
    ]
    for fold in range(n_folds):
        yield {
            "train": [name for name, own in zip(names, folds, strict=True) if fold not in own],
            "val": [name for name, own in zip(names, folds, strict=True) if own == {fold}],
        }


def _patients(cases: pd.DataFrame) -> list[str | None]:
    """Two scans of one patient are two donors, with much the same lesions."""
    return [None if pd.isna(patient) else patient for patient in cases["donor_person"]]


def _mapping(out: OutputFolder, cases: pd.DataFrame) -> pd.DataFrame:
    table = cases[list(_COLUMNS)].reset_index(drop=True)
    images = map(out.image, table["host"], table["case"])
    table.insert(0, "participant_id", [f"sub-{exported_label(image)}" for image in images])
    return table


def _structures(out: OutputFolder, host: str) -> Labels:
    """nnU-Net wants consecutive values."""
    scheme = {structure.value: number for number, structure in enumerate(PAPER_STRUCTURES, 1)}
    return read_labels(out.manual_labels(host), scheme)


def _lesions(out: OutputFolder, host: str, case: str, kind: str) -> Labels:
    if kind == "lesion":
        mask = read_mask(out.lesion_mask(host, case))
        return Labels(mask.data, mask.grid)
    grid = read_image(out.image(host, case)).grid
    return Labels(np.zeros(grid.shape), grid)


def _require_empty(destination: Path) -> None:
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise OutputError(f"{destination} is in use. Export to a new or empty folder.")


def _copy(source: Path, target: Path) -> None:
    """A copy and not a link, since some programs change their input."""
    with store.atomic_path(target) as partial:
        shutil.copyfile(source, partial)
