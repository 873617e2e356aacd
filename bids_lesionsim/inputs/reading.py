"""Reads hosts, donors, patients and atlases from BIDS datasets. No voxel is loaded here."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from bids_lesionsim.errors import InputError, MissingInputError, Problems
from bids_lesionsim.inputs import omissions
from bids_lesionsim.inputs.dataset import Folder, open_dataset
from bids_lesionsim.inputs.filenames import SUFFIXES, T1W_SUFFIXES, BidsFile, joined_entities
from bids_lesionsim.inputs.label_tables import describe_labels
from bids_lesionsim.inputs.omissions import Found
from bids_lesionsim.inputs.pairing import Subject
from bids_lesionsim.inputs.queries import (
    Filters,
    Role,
    accepted_scans,
    read_filters,
    validate_names,
)
from bids_lesionsim.inputs.selection import NO_LABELS, DonorFolder, Selection, choose_labels
from bids_lesionsim.model.scans import Atlas, Donor, Host, LabelFile, Patient, Scan

S = TypeVar("S", bound=Scan)


def read_hosts(root: Path, selection: Selection) -> list[Host]:
    """Every chosen T1w scan, with its manual labels if it has some."""
    wants_labels = selection.label_scheme != NO_LABELS

    def host(subject: Subject, t1w: BidsFile) -> Host:
        labels = _labels(subject, t1w, selection, only_manual=True) if wants_labels else None
        return Host(**_scan_fields(subject, t1w), labels=labels)

    found = _find_participants(root, selection)
    hosts = _build(found, host)
    omissions.name_absent_contrasts(found)
    if wants_labels:
        omissions.name_unused_labels(found, hosts)
    return hosts


def host_reader(folder: Folder, selection: Selection) -> Callable[[str], list[Host]]:
    """Reads one subject's scans, chosen or not, without their labels. It warns of nothing."""
    filters = read_filters(selection.filter_file, "hosts")
    unvalidated = replace(selection, validate=False)

    def scans_of(label: str) -> list[Host]:
        found = _scans_of(_subjects(folder, [label], filters, unvalidated))
        return _build(found, lambda subject, t1w: Host(**_scan_fields(subject, t1w)))

    return scans_of


def read_patients(root: Path, selection: Selection) -> list[Scan]:
    """Chosen as hosts are. A scan that has a lesion mask is a Patient."""

    def patient(subject: Subject, t1w: BidsFile) -> Scan:
        return _patient(subject, t1w) or Scan(**_scan_fields(subject, t1w))

    found = _find_participants(root, selection)
    omissions.name_lookalikes(found)
    scans = _build(found, patient)
    omissions.name_unused_masks(found, scans, whole=not selection.participants)
    omissions.name_absent_contrasts(found)
    omissions.name_scans_without_masks(scans)
    return scans


def read_atlases(root: Path, selection: Selection) -> list[Atlas]:
    """Every scan that has labels. Each subject needs one."""

    def atlas(subject: Subject, t1w: BidsFile) -> Atlas | None:
        labels = _labels(subject, t1w, selection, only_manual=False)
        return Atlas(**_scan_fields(subject, t1w), labels=labels) if labels else None

    folder = open_dataset(root)
    lacks = "labels. Add them as <its T1w's entities>_dseg.nii.gz, beside it or in derivatives/"
    found = _find(folder, folder.subjects, "atlases", selection)
    atlases = _build(found, atlas, lacks)
    omissions.name_unused_scans(found, atlases, "labels")
    return atlases


def read_donors(roots: Sequence[str | Path | DonorFolder], selection: Selection) -> list[Donor]:
    """Every scan that has a lesion mask, by label. Each chosen subject needs one."""
    sources = [root if isinstance(root, DonorFolder) else DonorFolder.parse(root) for root in roots]
    prefixes: dict[Folder, str] = {}
    problems = Problems()
    for source in sources:
        with problems.collect():
            folder = open_dataset(source.root)
            if any(folder.root.samefile(other.root) for other in prefixes):
                raise InputError(f"{source.root} is given twice as an MS dataset. Give it once.")
            prefixes[folder] = source.prefix
    problems.raise_if_any()
    found = _find_donors(prefixes, selection)
    lacks = (
        "lesion mask. Add it as <its T1w's entities>_label-L_mask.nii.gz, beside it or in "
        "derivatives/, or choose other donors with --donor-label"
    )
    omissions.name_lookalikes(found)
    donors = _build(found, lambda s, t1w: _donor(s, t1w, prefixes[s.folder]), lacks)
    omissions.name_unused_masks(found, donors, whole=not selection.donors)
    omissions.name_absent_contrasts(found)
    omissions.name_unused_scans(found, donors, "lesion mask")
    remedy = "Give a dataset's donors a prefix with --ms-dir PREFIX=PATH, or rename one of them."
    _refuse_namesakes([(donor.label, donor.t1w) for donor in donors], remedy)
    return sorted(donors, key=lambda donor: donor.label)


def _find_donors(prefixes: Mapping[Folder, str], selection: Selection) -> Found:
    """--donor-label takes a donor's label, or its subject's for all of that subject's scans."""
    if not selection.donors:
        return [
            s for folder in prefixes for s in _find(folder, folder.subjects, "donors", selection)
        ]
    aliases = [
        (folder, subject, file.path, {prefix + subject, _donor_label(file, prefix)})
        for folder, prefix in prefixes.items()
        for subject in folder.subjects
        for file in folder.images(subject)
        if file.is_scan(*T1W_SUFFIXES)
    ]
    known = {label for *_, labels in aliases for label in labels}
    chosen = choose_labels(selection.donors, known, "donor")
    found: Found = []
    for folder in prefixes:
        wanted = {path: s for f, s, path, labels in aliases if f is folder and labels & chosen}
        if wanted:
            scans = _find(folder, sorted(set(wanted.values())), "donors", selection)
            found += [(subject, t1w) for subject, t1w in scans if t1w.path in wanted]
    return found


def _find_participants(root: Path, selection: Selection) -> Found:
    folder = open_dataset(root)
    labels = choose_labels(selection.participants, set(folder.subjects), f"participant in {root}")
    found = _find(folder, sorted(labels) or folder.subjects, "hosts", selection)
    if selection.sessions:
        # A session that only other subjects have is no mistake: jobs share their options.
        known = {path.name.removeprefix("ses-") for path in folder.root.glob("sub-*/ses-*")}
        sessions = choose_labels(selection.sessions, known, f"session in {root}")
        found = [(subject, t1w) for subject, t1w in found if t1w.entities.get("ses") in sessions]
    if not found or (labels := labels - {subject.label for subject, _ in found}):
        whose = f" of {', '.join(sorted(labels))}" if labels else ""
        raise MissingInputError(f"{root} has no T1w scan{whose} that fits the selection.")
    return found


def _find(folder: Folder, labels: Iterable[str], role: Role, selection: Selection) -> Found:
    """The subjects' T1w scans that pass the filter file."""
    filters = read_filters(selection.filter_file, role)
    subjects = _subjects(folder, labels, filters, selection)
    if not (found := _scans_of(subjects)):
        raise MissingInputError(
            f"{folder.root} has no T1w scan of the chosen {role}. Check "
            + ("the filter file." if filters else "for sub-*/[ses-*/]anat/*_T1w.nii[.gz].")
        )
    omissions.name_subjects_without_scans(subjects)
    omissions.name_subjects_without_rows(subjects)
    return found


def _subjects(
    folder: Folder, labels: Iterable[str], filters: Filters, selection: Selection
) -> list[Subject]:
    images = {label: folder.images(label) for label in labels}
    scans = [file for files in images.values() for file in files if file.is_scan(*SUFFIXES)]
    accepted = accepted_scans(folder, scans, filters)
    subjects = [Subject.of(folder, *pair, accepted, selection.prefer) for pair in images.items()]
    if selection.validate:
        validate_names(folder, [t1w.path for subject in subjects for t1w in subject.scans()])
    return subjects


def _scans_of(subjects: Sequence[Subject]) -> Found:
    found = [(subject, t1w) for subject in subjects for t1w in subject.scans()]
    remedy = "Remove one, or choose with --bids-filter-file."
    _refuse_namesakes([(t1w.name, t1w.path) for _, t1w in found], remedy)
    return found


def _build(found: Found, make: Callable[[Subject, BidsFile], S | None], lacks: str = "") -> list[S]:
    """`make` gives None for a scan that `lacks` something. Each subject needs one that does not."""
    scans = []
    unusable = {subject.home for subject, _ in found}
    problems = Problems()
    for subject, t1w in found:
        try:
            scan = make(subject, t1w)
        except InputError as error:
            problems.add(error)
        else:
            if scan is None:
                continue
            scans.append(scan)
        unusable.discard(subject.home)
    for home in sorted(unusable):
        problems.add(MissingInputError(f"{home} has no {lacks}."))
    problems.raise_if_any()
    return sorted(scans, key=lambda scan: scan.name)


def _scan_fields(subject: Subject, t1w: BidsFile) -> dict[str, Any]:
    if t1w.entities["sub"] != subject.label or not re.fullmatch(r"[\w+-]+", t1w.name, re.ASCII):
        raise InputError(
            f"{t1w.path} must begin with its folder's name, sub-{subject.label}_, and its "
            "labels may hold only letters and digits. Rename it."
        )
    return {
        "dataset": subject.folder.dataset,
        "name": t1w.name,
        "person": subject.folder.person(subject.label),
        "subjects_of_person": subject.folder.subjects_of_person(subject.label),
        "t1w": t1w.path,
        "brain_mask": subject.brain_mask(t1w),
        "contrasts": {suffix: p for suffix, p in subject.contrasts(t1w).items() if p.exists()},
        "traits": subject.folder.traits(subject.label),
    }


def _labels(
    subject: Subject, t1w: BidsFile, selection: Selection, *, only_manual: bool
) -> LabelFile | None:
    file = subject.labels(t1w, only_manual=only_manual)
    return describe_labels(file, subject.folder.root, selection.label_scheme) if file else None


def _patient(subject: Subject, t1w: BidsFile) -> Patient | None:
    mask = subject.lesion_mask(t1w)
    if mask is None:
        return None
    drawn_on = subject.drawn_on(t1w, mask)
    return Patient(**_scan_fields(subject, t1w), lesion_mask=mask.path, mask_drawn_on=drawn_on)


def _donor(subject: Subject, t1w: BidsFile, prefix: str) -> Donor | None:
    patient = _patient(subject, t1w)
    return Donor(**vars(patient), label=_donor_label(t1w, prefix)) if patient else None


def _donor_label(t1w: BidsFile, prefix: str) -> str:
    """It depends on no other scan, so it never changes."""
    return prefix + joined_entities(t1w.name)


def _refuse_namesakes(named: Iterable[tuple[str, Path]], remedy: str) -> None:
    """Letter case does not tell names apart, as some file systems ignore it."""
    owners: dict[str, Path] = {}
    problems = Problems()
    for name, path in named:
        if (other := owners.setdefault(name.lower(), path)) != path:
            problems.add(InputError(f"{other} and {path} would both be named {name}. {remedy}"))
    problems.raise_if_any()
