"""`lesionsim segment`: a real scan's labels, volumes and picture."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path

from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, PAPER_STRUCTURES, volumes_mm3
from bids_lesionsim.errors import UsageError
from bids_lesionsim.imaging.io import write_volume
from bids_lesionsim.imaging.volume import Labels, Mask
from bids_lesionsim.inputs.filenames import sidecar
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.findings import named_in
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas, Patient, Scan
from bids_lesionsim.patients.caudate_border import caudate_warnings
from bids_lesionsim.patients.global_volumes import VERSIONS, global_volumes
from bids_lesionsim.patients.processing import LoadedScan, beside, require_mask, route_versions
from bids_lesionsim.patients.running import PathLike, Request, patient_atlases, process
from bids_lesionsim.patients.scan_result import COLUMNS, MEASURES, SUMS, ScanResult, volumes_row
from bids_lesionsim.report.pictures import write_check_picture
from bids_lesionsim.segmenters import remedies
from bids_lesionsim.segmenters.apply import Checked, apply_method
from bids_lesionsim.segmenters.methods import Method, needs_atlases, parse_method
from bids_lesionsim.segmenters.protocol import Segmenter, sidecar_of
from bids_lesionsim.segmenters.registry import (
    SegmenterOptions,
    check_remedy,
    defined_names,
    ready_segmenter,
)
from bids_lesionsim.tsv import write_rows
from bids_lesionsim.workflow.workspace import Workspace

_WITHOUT_MASK, _WITH_MASK = parse_method("fusion"), parse_method("fusion+fill")
# Folders of format 1 have `fusion+mask` where there was a mask.
_DEFAULTS = _WITHOUT_MASK, _WITH_MASK, parse_method("fusion+mask")


def segment(
    t1w: PathLike,
    output: PathLike,
    *,
    lesion_mask: PathLike | None = None,
    mask_drawn_on: PathLike | None = None,
    atlas_dir: PathLike | None = None,
    method: str | None = None,
    selection: Selection | None = None,
    segmenter_options: SegmenterOptions | None = None,
    nprocs: int | None = None,
    work_dir: PathLike | None = None,
    overwrite: bool = False,
    retry_failed: bool = False,
) -> list[ScanResult]:
    """Write the labels, volumes and a picture of a scan, or of each scan of a BIDS dataset.

    Parameters
    ----------
    t1w : path
        A T1w image, with or without its skull; or a BIDS dataset.
    output : path
        A ``.nii.gz`` or ``.nii`` file; or, for a dataset, a folder.
    lesion_mask : path, optional
        The lesions of a single scan. A dataset holds its own masks.
    mask_drawn_on : path, optional
        The image, such as a FLAIR, in whose space `lesion_mask` lies, if not the T1w's.
    atlas_dir : path, optional
        A BIDS dataset of labelled scans. By default, those of ``lesionsim fetch``.
    method : str, optional
        By default ``fusion+fill`` where there is a lesion mask, and ``fusion`` elsewhere.
    selection : Selection, optional
        Which scans of a dataset to take.
    segmenter_options : SegmenterOptions, optional
        FreeSurfer's licence, and segmenters of your own.
    nprocs : int, optional
        Cores to use. By default, all that this job may.
    work_dir : path, optional
        For the prepared atlases and scratch files.
    overwrite : bool
        Replace our earlier results where their inputs or tools have changed.
    retry_failed : bool
        Give a dataset's failed scans another try.

    Returns
    -------
    list of ScanResult
        One for each scan. A volume that cannot be trusted is None, and `warnings` says why.

    Raises
    ------
    LesionSimError
        If an input cannot be used, or if no scan succeeded.

    Examples
    --------
    >>> (result,) = segment("t1w.nii.gz", "labels.nii.gz", lesion_mask="lesions.nii.gz")
    >>> result.volumes_mm3["Thalamus"] > 0
    True
    """
    selection, options = selection or Selection(), segmenter_options or SegmenterOptions()
    if options.definitions and not method:
        names = ", ".join(defined_names(options))
        raise UsageError(f"--segmenter defines {names}. Say which method to run, with --method.")
    chosen = parse_method(method) if method else _WITH_MASK
    if lesion_mask and not chosen.remedy:
        raise UsageError(f"{method} takes no lesion mask. Use {method}+fill, or leave it out.")
    segmenter, versions = ready_segmenter(chosen.segmenter, options)
    check_remedy(chosen, segmenter)
    atlases = patient_atlases(atlas_dir, selection) if needs_atlases(chosen, segmenter) else []
    return process(
        Segmenting(chosen if method else None, segmenter, versions, atlases),
        Request(t1w, output, lesion_mask, mask_drawn_on, selection),
        nprocs=nprocs,
        work_dir=work_dir,
        overwrite=overwrite,
        retry_failed=retry_failed,
    )


@dataclass(frozen=True)
class Segmenting:
    """With no `method`, `fusion` uses a scan's lesion mask if it has one."""

    method: Method | None
    segmenter: Segmenter
    segmenter_versions: Mapping[str, str]
    atlases: Sequence[Atlas]

    def _method_for(self, scan: Scan) -> Method:
        method = self.method or (_WITH_MASK if isinstance(scan, Patient) else _WITHOUT_MASK)
        if method.remedy:
            require_mask(scan, method.name)
        return method

    def versions(self, scan: Scan) -> Mapping[str, str]:
        route = route_versions(self._method_for(scan).remedy)
        return {**self.segmenter_versions, **route, **VERSIONS}

    def file_name(self, scan: Scan) -> str:
        return _file_name(scan, self._method_for(scan))

    def replaces(self, scan: Scan) -> Sequence[str]:
        others = (method for method in _DEFAULTS if method != self._method_for(scan))
        return [] if self.method else [_file_name(scan, method) for method in others]

    def files(self, image: Path) -> tuple[Path, ...]:
        return image, sidecar(image), beside(image, ".png"), beside(image, "_volumes.tsv")

    def apply(self, scan: Scan, image: Path, workspace: Workspace) -> ScanResult:
        method = self._method_for(scan)
        loaded = LoadedScan.read(scan, with_mask=bool(method.remedy))
        as_given = loaded
        if loaded.lesions:
            loaded = replace(loaded, lesions=remedies.given_mask(method, loaded.lesions, seed=0))
        with ThreadPoolExecutor(1) as beside_method:
            whole = beside_method.submit(global_volumes, as_given)
            if workspace.threads == 1:
                wait([whole])
            labels = apply_method(
                method,
                self.segmenter,
                loaded.t1w,
                atlases_of_others(scan, self.atlases),
                workspace,
                lesions=loaded.lesions,
                quality=loaded.quality,
                structures=ALL_STRUCTURES,
            )
        result = loaded.result(method.name, *_measured(labels, loaded.lesions, whole), labels)
        loaded.write_sidecar(image, result, self.versions(scan), **sidecar_of(self.segmenter))
        if not result.failed:
            write_volume(image, labels.require())
        write_rows(beside(image, "_volumes.tsv"), [volumes_row(result)], COLUMNS)
        write_check_picture(
            beside(image, ".png"),
            f"{scan.name}, {method.name}",
            result.warnings,
            loaded.t1w,
            loaded.brain,
            labels=labels.made,
            lesions=loaded.lesions,
        )
        return result


def _file_name(scan: Scan, method: Method) -> str:
    return f"{scan.name}_seg-{method.name}_dseg.nii.gz"


def _measured(
    labels: Checked[Labels],
    lesions: Mask | None,
    of_brain: Future[tuple[dict[str, float], list[str]]],
) -> tuple[dict[str, float | None], list[str]]:
    """The volumes that can be trusted, and what there is to say beyond the findings."""
    volumes: dict[str, float | None] = dict.fromkeys(MEASURES)
    if labels.failure:
        return volumes, []
    untrusted = named_in(labels.findings, "cut", "implausible")
    found = zip(ALL_STRUCTURES, volumes_mm3(labels.require(), ALL_STRUCTURES).tolist(), strict=True)
    trusted = {each.name: mm3 for each, mm3 in found if mm3 and each.name not in untrusted}
    for total in SUMS:
        if all(name in trusted for name in total.members):
            trusted[total.name] = sum(trusted[name] for name in total.members)
    absent = [each.name for each in PAPER_STRUCTURES if each.name not in {*trusted, *untrusted}]
    warnings = [f"The method did not label {', '.join(absent)}."] if absent else []
    warnings += caudate_warnings(labels.require(), trusted, labels.found_lesions, lesions)
    whole, reasons = of_brain.result()
    if named_in(labels.findings, "cut"):
        whole = {name: mm3 for name, mm3 in whole.items() if name != "Brain"}
    return volumes | trusted | whole, warnings + reasons
