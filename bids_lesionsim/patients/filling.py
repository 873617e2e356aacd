"""`lesionsim fill`: a real scan with its lesions inpainted, for any segmenter to work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_lesionsim.anatomy.brain import is_stripped
from bids_lesionsim.errors import UsageError
from bids_lesionsim.imaging.io import write_volume
from bids_lesionsim.inputs.filenames import sidecar
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas, Scan
from bids_lesionsim.patients.processing import LoadedScan, beside, require_mask, route_versions
from bids_lesionsim.patients.running import PathLike, Request, patient_atlases, process
from bids_lesionsim.patients.scan_result import ScanResult
from bids_lesionsim.report.pictures import write_check_picture
from bids_lesionsim.segmenters.apply import apply_fill
from bids_lesionsim.workflow.workspace import Workspace


def fill(
    t1w: PathLike,
    lesion_mask: PathLike | None,
    output: PathLike,
    *,
    mask_drawn_on: PathLike | None = None,
    atlas_dir: PathLike | None = None,
    remedy: str = "fill",
    selection: Selection | None = None,
    nprocs: int | None = None,
    work_dir: PathLike | None = None,
    overwrite: bool = False,
    retry_failed: bool = False,
) -> list[ScanResult]:
    """Write a scan with its lesions filled, and a picture; or each scan of a BIDS dataset.

    Parameters
    ----------
    t1w : path
        A T1w image, with or without its skull; or a BIDS dataset.
    lesion_mask : path or None
        The lesions of a single scan. None for a dataset, which holds its own masks.
    output : path
        A ``.nii.gz`` or ``.nii`` file; or, for a dataset, a folder.
    mask_drawn_on : path, optional
        The image, such as a FLAIR, in whose space `lesion_mask` lies, if not the T1w's.
    atlas_dir : path, optional
        A BIDS dataset of labelled scans. By default, those of ``lesionsim fetch``.
    remedy : {"fill", "wmfill"}
        ``fill`` restores the tissue that belongs there. ``wmfill`` puts in white matter, and
        needs no atlases.
    selection : Selection, optional
        Which scans of a dataset to take.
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
        One for each scan.

    Raises
    ------
    LesionSimError
        If an input cannot be used, or if no scan succeeded.

    Examples
    --------
    >>> (result,) = fill("t1w.nii.gz", "lesions.nii.gz", "filled.nii.gz", remedy="wmfill")
    >>> result.warnings
    []
    """
    if remedy not in ("fill", "wmfill"):
        raise UsageError(f"There is no fill named {remedy!r}. Choose fill or wmfill.")
    selection = selection or Selection()
    return process(
        Filling(remedy, patient_atlases(atlas_dir, selection) if remedy == "fill" else []),
        Request(t1w, output, lesion_mask, mask_drawn_on, selection),
        nprocs=nprocs,
        work_dir=work_dir,
        overwrite=overwrite,
        retry_failed=retry_failed,
    )


@dataclass(frozen=True)
class Filling:
    remedy: str
    atlases: Sequence[Atlas]

    def versions(self, scan: Scan) -> Mapping[str, str]:
        return route_versions(self.remedy)

    def file_name(self, scan: Scan) -> str:
        require_mask(scan, self.remedy)
        return f"{scan.name}_desc-{self.remedy}_T1w.nii.gz"

    def replaces(self, scan: Scan) -> Sequence[str]:
        return ()

    def files(self, image: Path) -> tuple[Path, ...]:
        return image, sidecar(image), beside(image, ".png")

    def apply(self, scan: Scan, image: Path, workspace: Workspace) -> ScanResult:
        loaded = LoadedScan.read(scan, with_mask=True)
        t1w, lesions, atlases = loaded.t1w, loaded.lesions, atlases_of_others(scan, self.atlases)
        assert lesions
        filled = apply_fill(self.remedy, t1w, lesions, atlases, workspace, loaded.quality)
        result = loaded.result(self.remedy, {}, [], filled)
        loaded.write_sidecar(image, result, self.versions(scan), SkullStripped=is_stripped(t1w))
        if filled.made:
            write_volume(image, filled.made)
        write_check_picture(
            beside(image, ".png"),
            f"{scan.name}, {self.remedy}",
            result.warnings,
            t1w,
            loaded.brain,
            lesions=lesions,
            filled=filled.made,
        )
        return result
