"""The provenance of input files: a digest of each, under the name of the scan that it is of."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.inputs.filenames import joined_entities, sidecar
from bids_lesionsim.model.scans import Atlas, Donor, Host, LabelFile, Patient, Scan
from bids_lesionsim.store import require_file
from bids_lesionsim.workflow.provenance import Provenance

ATLASES = "atlases"


def of_t1w(scan: Scan) -> Provenance:
    return {f"scan {scan.name}": _contents({"T1w": scan.t1w})}


def of_companions(scan: Scan) -> Provenance:
    files = {"brain mask": scan.brain_mask, **scan.contrasts}
    return {f"files beside {scan.name}": _contents(files)}


def of_labels(name: str, labels: LabelFile) -> Provenance:
    return {f"labels of {name}": _labels(labels)}


def of_patient(patient: Patient) -> Provenance:
    files = {
        "T1w": patient.t1w,
        "lesion mask": patient.lesion_mask,
        "the image that the mask is drawn on": patient.mask_drawn_on,
        "brain mask": patient.brain_mask,
        **patient.contrasts,
    }
    return {patient_section(patient): _contents(files)}


def patient_section(scan: Scan) -> str:
    """Format 1 calls every scan with a lesion mask a donor."""
    return f"donor {scan.label if isinstance(scan, Donor) else joined_entities(scan.name)}"


def of_atlases(atlases: Sequence[Atlas]) -> Provenance:
    def digest(atlas: Atlas) -> str:
        files = _contents({"T1w": atlas.t1w, "brain mask": atlas.brain_mask})
        return f"files with digest {store.fingerprint([files, _labels(atlas.labels)])}"

    return {ATLASES: {atlas.name: digest(atlas) for atlas in atlases}}


def of_everything(scan: Scan) -> str:
    """One digest of all that a scan names, whatever the names. A file may be absent."""
    files = [scan.t1w, sidecar(scan.t1w), scan.brain_mask, *scan.contrasts.values()]
    if isinstance(scan, Patient):
        files += [scan.lesion_mask, scan.mask_drawn_on]
    labels = scan.labels if isinstance(scan, Host | Atlas) else None
    contents = [
        path and (store.file_fingerprint(path) if _is_readable(path) else os.path.lexists(path))
        for path in (*files, labels and labels.path)
    ]
    return store.fingerprint([contents, list(scan.contrasts), labels and dict(labels.scheme)])


def _is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


def _labels(labels: LabelFile) -> dict[str, str]:
    scheme = store.fingerprint(sorted(labels.scheme.items()))
    return _contents({"the image": labels.path}) | {"the label scheme": scheme}


def _contents(files: Mapping[str, Path | None]) -> dict[str, str]:
    for path in filter(None, files.values()):
        require_file(path)
    return {
        role: f"a file with digest {store.file_fingerprint(path)}"
        for role, path in files.items()
        if path
    }
