"""Refuses hosts, donors and atlases that are no upright T1w brains, before the long work."""

import json
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.anatomy import label_check, scan_quality
from bids_lesionsim.anatomy.scan_quality import ScanQuality, assess_scan
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, PAPER_STRUCTURES, volumes_mm3
from bids_lesionsim.errors import InputError, Problems
from bids_lesionsim.imaging.io import read_image, read_mask
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.dataset import read_object
from bids_lesionsim.inputs.filenames import sidecar
from bids_lesionsim.inputs.validation import check_scans
from bids_lesionsim.model.findings import failure_among
from bids_lesionsim.model.scans import Atlas, Host, LabelFile, Scan

log = logging.getLogger(__name__)

_LONGEST_T1W_ECHO_MS = 50


def assess_scans(
    scans: Sequence[Scan], threads: int, memo: Path | None = None, *, remember: bool = True
) -> dict[Path, ScanQuality]:
    """The quality of each T1w file. Scans that passed before are found in the folder `memo`."""
    problems, found = Problems(), {}
    with ThreadPoolExecutor(threads) as pool:
        keys = list(pool.map(_content_key, scans))
        # Copies and links of one scan are judged once.
        jobs = {
            key: pool.submit(_passed, scan, memo and memo / f"{key}.json", remember)
            for key, scan in dict(zip(keys, scans, strict=True)).items()
        }
        for key, scan in zip(keys, scans, strict=True):
            with problems.collect():
                found[scan.t1w] = jobs[key].result()
    problems.raise_if_any()
    for path, quality in found.items():
        for finding in quality.findings:
            log.warning("warning: %s: %s", path, finding.message)
    return found


def check_atlases(
    atlases: Sequence[Atlas], threads: int, cache: Path, *, remember: bool = True
) -> None:
    """The cache remembers a set that passed: checking it takes longer than one scan's work."""
    passed = cache / "checked" / store.fingerprint([_content_key(atlas) for atlas in atlases])
    if atlases and not passed.exists():
        check_scans(atlases, threads)
        assess_scans(atlases, threads)
        if remember:
            store.write_text(passed, "")


def assess_file(scan: Scan, t1w: Image, lesions: Mask | None = None) -> ScanQuality:
    """`t1w` is the scan's image. Its sidecar and its dataset's brain mask count too."""
    echo_time = read_object(sidecar(scan.t1w)).get("EchoTime")
    if isinstance(echo_time, int | float):
        # BIDS wants seconds, yet many sidecars hold milliseconds.
        echo_time_ms = echo_time * 1000 if echo_time < 1 else echo_time
        if echo_time_ms > _LONGEST_T1W_ECHO_MS:
            return ScanQuality.failed(
                f"The scan has an EchoTime of {echo_time_ms:g} ms, as a T2w or FLAIR image does. "
                "Give the T1w scan, or correct its sidecar."
            )
    brain = resample(read_mask(scan.brain_mask), t1w.grid) if scan.brain_mask else None
    return assess_scan(t1w, lesions, brain)


def assessment_key(scan: Scan) -> str:
    """Changes with what `assess_file` reads besides the images that it is given."""
    brain = store.file_fingerprint(scan.brain_mask) if scan.brain_mask else None
    return store.fingerprint([read_object(sidecar(scan.t1w)).get("EchoTime"), brain])


def _content_key(scan: Scan) -> str:
    checks = [scan_quality.ALGORITHM, label_check.ALGORITHM, isinstance(scan, Atlas)]
    return store.fingerprint([checks, digests.of_everything(scan)])


def _passed(scan: Scan, memo: Path | None, remember: bool) -> ScanQuality:
    if memo:
        # One that is absent or damaged is worked out again.
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            return ScanQuality.from_json(json.loads(memo.read_bytes()))
    t1w = read_image(scan.t1w)
    quality = assess_file(scan, t1w)
    if reason := failure_among(quality.findings):
        raise InputError(f"{scan.t1w}: {reason}")
    if isinstance(scan, Host | Atlas) and scan.labels:
        _check_labels(scan.labels, t1w, quality, whole=isinstance(scan, Atlas))
    if memo and remember:
        store.write_json(memo, quality.to_json())
    return quality


def _check_labels(file: LabelFile, t1w: Image, quality: ScanQuality, *, whole: bool) -> None:
    """An atlas that lacks a structure would vote against it. A host may lack any."""
    labels = read_structures(file, t1w.grid)
    remedy = "Check that it is this scan's, and that its dseg.tsv or --label-scheme fits it."
    sizes = zip(PAPER_STRUCTURES, volumes_mm3(labels), strict=True)
    if whole and (absent := [structure.name for structure, size in sizes if not size]):
        raise InputError(f"{file.path} has no voxel of {', '.join(absent)}. {remedy}")
    for finding in label_check.check_labels(labels, t1w, quality, ALL_STRUCTURES):
        if finding.severity != "cut":
            raise InputError(f"{file.path}: {finding.message} {remedy}")
