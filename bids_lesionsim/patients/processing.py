"""What `lesionsim segment` and `lesionsim fill` do to one real scan, and the files they write."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bids_lesionsim import store
from bids_lesionsim.anatomy.brain import find_brain, is_stripped
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, only_structures, volumes_mm3
from bids_lesionsim.errors import MissingInputError
from bids_lesionsim.imaging.io import read_image, write_volume
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.inputs.filenames import sidecar
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas, Patient, Scan
from bids_lesionsim.report.pictures import write_check_picture
from bids_lesionsim.segmenters import remedies
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.segmenters.methods import Method, parse_method
from bids_lesionsim.segmenters.protocol import Segmenter
from bids_lesionsim.simulation.drawn import drawn_lesions
from bids_lesionsim.tsv import write_rows
from bids_lesionsim.version import __version__
from bids_lesionsim.workflow.workspace import Workspace

GENERATOR = "bids_lesionsim"


@dataclass(frozen=True)
class ScanResult:
    """`warnings` is empty when the fit looks right. A fill has no `volumes_mm3`."""

    scan: str
    method: str
    volumes_mm3: Mapping[str, float]
    warnings: Sequence[str]


class Treatment(Protocol):
    @property
    def versions(self) -> Mapping[str, str]: ...

    @property
    def atlases(self) -> Sequence[Atlas]: ...

    def file_name(self, scan: Scan) -> str:
        """The image's name in a derivative dataset. Raises if the scan lacks what is needed."""

    def files(self, image: Path) -> tuple[Path, ...]:
        """Everything that `apply` writes."""

    def apply(self, scan: Scan, image: Path, workspace: Workspace) -> ScanResult: ...


@dataclass(frozen=True)
class Segmenting:
    """With no `method`, `fusion` uses a scan's lesion mask if it has one."""

    method: Method | None
    segmenter: Segmenter
    versions: Mapping[str, str]
    atlases: Sequence[Atlas]

    def _method_for(self, scan: Scan) -> Method:
        method = self.method or parse_method(
            "fusion+mask" if isinstance(scan, Patient) else "fusion"
        )
        if method.remedy:
            _require_mask(scan, method.name)
        return method

    def file_name(self, scan: Scan) -> str:
        return f"{scan.name}_seg-{self._method_for(scan).name}_dseg.nii.gz"

    def files(self, image: Path) -> tuple[Path, ...]:
        return image, sidecar(image), _beside(image, ".png"), _beside(image, "_volumes.tsv")

    def apply(self, scan: Scan, image: Path, workspace: Workspace) -> ScanResult:
        method, t1w = self._method_for(scan), read_image(scan.t1w)
        atlases = atlases_of_others(scan, self.atlases)
        lesions, seen = None, t1w
        if method.remedy:
            lesions = remedies.given_mask(method, _lesions(scan, t1w, find_brain(t1w)), seed=0)
            if method.fills:
                seen = remedies.fill(method.remedy, t1w, lesions, atlases, workspace)
        warnings: Sequence[str] = ()
        if isinstance(self.segmenter, Fusion):
            ignored = lesions if method.remedy == "mask" else None
            fit = self.segmenter.fit(seen, atlases, workspace, ignored)
            labels, brain, warnings = fit.labels, fit.brain, fit.warnings
        else:
            labels, brain = self.segmenter.segment(seen, atlases, workspace), find_brain(t1w)
        labels = only_structures(Labels(labels.data, t1w.grid))
        result = ScanResult(scan.name, method.name, _volumes_mm3(labels), list(warnings))
        _describe(image, result, self.versions)
        write_volume(image, labels)
        write_volumes(_beside(image, "_volumes.tsv"), [result])
        write_check_picture(_beside(image, ".png"), t1w, brain, labels, lesions)
        return result


@dataclass(frozen=True)
class Filling:
    remedy: str
    versions: Mapping[str, str]
    atlases: Sequence[Atlas]

    def file_name(self, scan: Scan) -> str:
        _require_mask(scan, self.remedy)
        return f"{scan.name}_desc-{self.remedy}_T1w.nii.gz"

    def files(self, image: Path) -> tuple[Path, ...]:
        return image, sidecar(image), _beside(image, ".png")

    def apply(self, scan: Scan, image: Path, workspace: Workspace) -> ScanResult:
        t1w = read_image(scan.t1w)
        brain = find_brain(t1w)
        lesions = _lesions(scan, t1w, brain)
        atlases = atlases_of_others(scan, self.atlases)
        filled = remedies.fill(self.remedy, t1w, lesions, atlases, workspace)
        result = ScanResult(scan.name, self.remedy, {}, [])
        _describe(image, result, self.versions, SkullStripped=is_stripped(t1w))
        write_volume(image, filled)
        write_check_picture(_beside(image, ".png"), t1w, brain, lesions=lesions, filled=filled)
        return result


def write_volumes(path: Path, results: Iterable[ScanResult]) -> None:
    """A row for each scan, and a column for each structure's volume in mm³."""
    rows = [
        {
            "scan": result.scan,
            "method": result.method,
            "warnings": " ".join(result.warnings) or None,
        }
        | {name: f"{volume:.1f}" for name, volume in result.volumes_mm3.items()}
        for result in results
    ]
    write_rows(path, rows, ["scan", "method", "warnings", *(s.name for s in PAPER_STRUCTURES)])


def _volumes_mm3(labels: Labels) -> dict[str, float]:
    return {
        s.name: float(size) for s, size in zip(PAPER_STRUCTURES, volumes_mm3(labels), strict=True)
    }


def _require_mask(scan: Scan, method: str) -> None:
    if not isinstance(scan, Patient):
        raise MissingInputError(
            f"{method} needs a lesion mask for {scan.t1w}. Give one with the scan (see --help), or "
            "add a *_label-L_mask.nii.gz to the dataset."
        )


def _lesions(scan: Scan, t1w: Image, brain: Mask) -> Mask:
    assert isinstance(scan, Patient)
    return drawn_lesions(scan, t1w, brain)


def _beside(image: Path, ending: str) -> Path:
    return image.with_name(sidecar(image).stem + ending)


def _describe(image: Path, result: ScanResult, versions: Mapping[str, str], **more: bool) -> None:
    """Written first: it marks the files beside it as ours."""
    versions = {GENERATOR: __version__, **versions}
    description = {"Method": result.method, "Warnings": result.warnings, "Versions": versions}
    store.write_json(sidecar(image), description | more)
