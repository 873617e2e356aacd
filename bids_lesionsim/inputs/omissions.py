"""Warns of the subjects, scans and masks that a run leaves out: one message for each cause."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from bids_lesionsim.inputs.dataset import Folder, images_under
from bids_lesionsim.inputs.filenames import BidsFile
from bids_lesionsim.inputs.lesion_names import is_lesion_mask, resembles_lesion_mask
from bids_lesionsim.inputs.pairing import Subject
from bids_lesionsim.model.scans import Host, Patient, Scan

log = logging.getLogger(__name__)

Found = list[tuple[Subject, BidsFile]]

# These write dozens of masks and segmentations for each subject, and none is of lesions.
_PIPELINES = re.compile(r"surfer|mriprep|qsiprep|mriqc|cat12|synthseg|first|lesionsim")


def name_subjects_without_scans(subjects: Sequence[Subject]) -> None:
    _warn(
        "These subjects are left out. They have no anat/*_T1w.nii[.gz] or *_UNIT1.nii[.gz], "
        "or none that passes the filter file",
        (subject.home for subject in subjects if not subject.scans()),
    )
    _warn(
        "These UNIT1 scans are left out, as their sessions have a T1w. The filter file "
        '{"t1w": {"suffix": "UNIT1"}} takes them instead',
        (
            file.path
            for subject in subjects
            for file in subject.spare_scans
            if file.path in subject.accepted
        ),
    )


def name_subjects_without_rows(subjects: Sequence[Subject]) -> None:
    _warn(
        "These subjects have no row in participants.tsv, so each counts as a person of its own",
        (subject.home for subject in subjects if subject.folder.lacks_row(subject.label)),
    )


def name_absent_contrasts(found: Found) -> None:
    paths = (path for subject, t1w in found for path in subject.contrasts(t1w).values())
    _warn(
        "These images are left out, as their content is absent (`datalad get`)",
        (path for path in paths if not path.exists()),
    )


def name_unused_scans(found: Found, used: Sequence[Scan], lacking: str) -> None:
    paths = {t1w.path for _, t1w in found} - {scan.t1w for scan in used}
    _warn(f"These scans are left out, as they have no {lacking}", paths)


def name_unused_labels(found: Found, hosts: Sequence[Host]) -> None:
    """A pipeline labels every subject alike, so one example tells all."""
    labelled = {host.t1w for host in hosts if host.labels}
    unused = {f.path for s, t1w in found if t1w.path not in labelled for f in s.label_files}
    if unused := unused - {host.labels.path for host in hosts if host.labels}:
        log.warning(
            "Label files such as %s are left out: they are a program's, or their entities are not "
            "those of a host. --prefer WORD takes a program's labels whose path has that word.",
            min(unused),
        )


def name_scans_without_masks(scans: Sequence[Scan]) -> None:
    bare = [scan.name for scan in scans if not isinstance(scan, Patient)]
    if len(bare) < len(scans):
        _warn(
            f"Only {len(scans) - len(bare)} of {len(scans)} scans have a lesion mask. Volumes with "
            "and without one come from different methods, so compare them with care. "
            "These have none",
            bare,
        )


def name_lookalikes(found: Found) -> None:
    _warn(
        "These files are not taken for lesion masks. If one is, end its name in _label-L_mask",
        (file.path for subject in _subjects(found) for file in _lookalikes(subject)),
    )


def name_unused_masks(found: Found, scans: Sequence[Scan], *, whole: bool) -> None:
    """`whole` says that the run is of all subjects."""
    subjects = _subjects(found)
    used = {scan.lesion_mask for scan in scans if isinstance(scan, Patient)}
    chosen = {t1w.path for _, t1w in found}
    _warn(
        "These lesion masks are left out: they fit no scan, or another was taken (see --prefer)",
        (
            file.path
            for subject in subjects
            for file in subject.lesion_masks
            if file.path not in used and subject.may_concern(file, chosen)
        ),
    )
    if whole:
        folders = {subject.folder for subject in subjects}
        _warn(
            "These lesion masks are left out, as their subjects are not in the dataset",
            (path for folder in folders for path in _orphans(folder)),
        )


def _subjects(found: Found) -> list[Subject]:
    return list({subject.home: subject for subject, _ in found}.values())


def _lookalikes(subject: Subject) -> Iterator[BidsFile]:
    for file, holder in subject.annotations.items():
        place = subject.place(file)
        is_routine = _PIPELINES.search(place.lower() + holder.made_by)
        if is_routine and "lesion" not in file.path.name.lower():
            continue
        if file not in subject.lesion_masks and resembles_lesion_mask(file, place):
            yield file


def _orphans(folder: Folder) -> Iterator[Path]:
    for derivative in folder.derivatives:
        place = derivative.root.relative_to(folder.root).as_posix()
        for entry in folder.strays(derivative):
            yield from (p for p in images_under(entry) if is_lesion_mask(BidsFile.parse(p), place))


def _warn(cause: str, items: Iterable[Path | str]) -> None:
    if names := sorted(set(map(str, items))):
        log.warning("%s:\n  %s", cause, "\n  ".join(names))
