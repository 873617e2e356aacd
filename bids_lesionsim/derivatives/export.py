"""A study's cases, laid out for other programs: a raw BIDS dataset, or an nnU-Net training set."""

import shutil
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from bids_lesionsim import store
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure
from bids_lesionsim.derivatives import authoring
from bids_lesionsim.derivatives.description import source_licences
from bids_lesionsim.derivatives.imported import exported_label
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import InputError, OutputError
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask, write_volume
from bids_lesionsim.imaging.volume import Labels
from bids_lesionsim.inputs.filenames import CONTRASTS
from bids_lesionsim.tsv import write_table
from bids_lesionsim.version import __version__

Target = Literal["structures", "lesions"]
LesionMask = Literal["placed", "drawn"]

_MAX_FOLDS = 5
_COLUMNS = {
    "host": "The healthy scan that this image was made from",
    "case": "The case's name in the study",
    "kind": "healthy, lesion, or the control: sham, noise, resampled or atrophy",
    "person": "Whose scan the host is",
    "donor": "The MS patient whose lesions, or whose lesions' places, were used",
    "dose_ml": "The lesion volume that was asked for, in ml",
    "load_ml": "The lesion volume that was placed and shows on T1w, in ml",
    "drawn_ml": "The volume of the donor's drawn mask in the host, in ml",
}
_README = """\
Healthy scans with and without simulated MS lesions, exported by bids_lesionsim.
{table} says which case of the study each image is.
The images derive from these datasets, whose terms of use apply to them:

"""


def export_bids(
    out: OutputFolder, cases: pd.DataFrame, destination: Path, mask: LesionMask = "placed"
) -> None:
    """Each row of `cases` becomes a subject, and participants.tsv is the mapping table."""
    _require_empty(destination)
    _require_masks(out, cases, mask)
    masks = destination / "derivatives" / "lesions"
    table = _mapping(out, cases)
    for subject, host, case, kind in table[["participant_id", "host", "case", "kind"]].to_numpy():
        stem = f"{subject}/anat/{subject}"
        for suffix in _contrasts_of(out, host, case):
            _copy(out.image(host, case, suffix), destination / f"{stem}_{suffix}.nii.gz")
        if kind == "lesion":
            _copy(_mask_file(out, host, case, mask), masks / f"{stem}_label-L_mask.nii.gz")

    about = {
        "License": _write_readme(out, cases, destination, "participants.tsv"),
        "GeneratedBy": [{"Name": "bids_lesionsim", "Version": __version__}],
    }
    if masks.exists():
        authoring.write_description(masks, f"{mask.capitalize()} lesions", "derivative", **about)
    write_table(destination / "participants.tsv", table)
    meanings = {column: {"Description": meaning} for column, meaning in _COLUMNS.items()}
    store.write_json(destination / "participants.json", meanings)
    # Last, so that an export that was cut short is no dataset.
    authoring.write_description(destination, "Simulated lesions", "raw", **about)


def export_nnunet(
    out: OutputFolder,
    cases: pd.DataFrame,
    destination: Path,
    target: Target = "structures",
    mask: LesionMask = "placed",
    contrasts: Sequence[str] = (),
    structures: Sequence[Structure] = PAPER_STRUCTURES,
) -> Counter[str]:
    """Write the healthy and lesion cases, and count those that were left out, by reason.

    The channels are T1w and `contrasts`, or else every contrast that was grafted.
    """
    _require_empty(destination)
    channels = _channels(out, cases, contrasts)
    reasons = pd.Series(
        [_reason_to_omit(out, case, target, channels) for case in cases.to_dict("records")],
        cases.index,
    )
    omitted = Counter(reasons.dropna())
    had_lesions, cases = "lesion" in set(cases["kind"]), cases[reasons.isna()]
    try:
        if cases.empty or (had_lesions and "lesion" not in set(cases["kind"])):
            raise InputError(f"{out.root} has no case to train on.")
        table = _mapping(out, cases)
        names = table.pop("participant_id").str.removeprefix("sub-")
        splits = list(split_cases(names.tolist(), cases["person"].tolist(), _patients(cases)))
    except InputError as error:
        raise InputError("\n".join([str(error), *describe_omitted(omitted)])) from error
    if target == "lesions":
        _require_masks(out, cases, mask)
    scheme = _consecutive(structures) if target == "structures" else {}

    table.insert(0, "identifier", names)
    for name, host, case, kind in table[["identifier", "host", "case", "kind"]].to_numpy():
        for number, suffix in enumerate(channels):
            channel = destination / "imagesTr" / f"{name}_{number:04}.nii.gz"
            _copy(out.image(host, case, suffix), channel)
        if target == "structures":
            labels = read_labels(out.manual_labels(host), scheme)
        else:
            labels = _lesions(out, host, case, kind, mask)
        write_volume(destination / "labelsTr" / f"{name}.nii.gz", labels)
    write_table(destination / "cases.tsv", table)
    store.write_json(destination / "splits_final.json", splits)
    classes = [s.name for s in structures] if target == "structures" else ["lesion"]
    description = {
        "channel_names": {str(number): suffix for number, suffix in enumerate(channels)},
        "labels": {name: value for value, name in enumerate(["background", *classes])},
        "numTraining": len(table),
        "file_ending": ".nii.gz",
        "licence": _write_readme(out, cases, destination, "cases.tsv"),
    }
    store.write_json(destination / "dataset.json", description)
    return omitted


def describe_omitted(omitted: Counter[str]) -> list[str]:
    return [f"Left out {count}: {reason}." for reason, count in omitted.items()]


def _contrasts_of(out: OutputFolder, host: str, case: str) -> list[str]:
    return [suffix for suffix in ("T1w", *CONTRASTS) if out.image(host, case, suffix).exists()]


def _channels(out: OutputFolder, cases: pd.DataFrame, wanted: Sequence[str]) -> list[str]:
    if not wanted:
        grafted = cases[cases["kind"] == "lesion"]
        pairs = (grafted if len(grafted) else cases)[["host", "case"]].to_numpy()
        wanted = [suffix for host, case in pairs for suffix in _contrasts_of(out, host, case)]
    return ["T1w", *(suffix for suffix in CONTRASTS if suffix in wanted)]


def _reason_to_omit(
    out: OutputFolder, case: Mapping[Hashable, Any], target: Target, channels: Sequence[str]
) -> str | None:
    if case["kind"] not in ("healthy", "lesion"):
        # A sham holds a second person's tissue, which would cross the splits.
        return "controls are no training data"
    if target == "structures" and not out.manual_labels(case["host"]).exists():
        return "the host has no manual labels, which --target lesions does not need"
    present = _contrasts_of(out, case["host"], case["case"])
    if lacking := [suffix for suffix in channels if suffix not in present]:
        return f"the host or the donor has no {' or '.join(lacking)}; --contrasts T1w needs none"
    return None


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


def _consecutive(structures: Sequence[Structure]) -> dict[int, int]:
    """nnU-Net wants consecutive values, and one for each voxel."""
    scheme = {value: number for number, s in enumerate(structures, 1) for value in s.values}
    if len(scheme) < sum(len(s.values) for s in structures):
        raise InputError(
            "The study's structures overlap, and nnU-Net takes one label for each voxel. Make the "
            "study with --structures that do not, or use --target lesions."
        )
    return scheme


def _lesions(out: OutputFolder, host: str, case: str, kind: str, mask: LesionMask) -> Labels:
    if kind == "lesion":
        lesions = read_mask(_mask_file(out, host, case, mask))
        return Labels(lesions.data, lesions.grid)
    grid = read_image(out.image(host, case)).grid
    return Labels(np.zeros(grid.shape), grid)


def _mask_file(out: OutputFolder, host: str, case: str, mask: LesionMask) -> Path:
    return out.drawn_mask(host, case) if mask == "drawn" else out.lesion_mask(host, case)


def _require_masks(out: OutputFolder, cases: pd.DataFrame, mask: LesionMask) -> None:
    if mask == "drawn" and cases.query("kind == 'lesion'")["drawn_ml"].isna().any():
        raise InputError(
            f"Release 0.2.0 made the cases of {out.root}, and wrote no drawn masks. Use "
            "--mask placed, or run the participant level again with --overwrite."
        )


def _write_readme(out: OutputFolder, cases: pd.DataFrame, destination: Path, table: str) -> str:
    """Names the hosts' and donors' datasets with their licences, and returns that as one line."""
    names = sorted({*cases["dataset"], *cases["donor_dataset"].dropna()})
    terms = [f"{name}: {licence}" for name, licence in source_licences(out.root, names).items()]
    listed = "".join(f"- {line}\n" for line in terms)
    store.write_text(destination / "README", _README.format(table=table) + listed)
    return " | ".join(terms)


def _require_empty(destination: Path) -> None:
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise OutputError(f"{destination} is in use. Export to a new or empty folder.")


def _copy(source: Path, target: Path) -> None:
    """A copy and not a link, since some programs change their input."""
    with store.atomic_path(target) as partial:
        shutil.copyfile(source, partial)
