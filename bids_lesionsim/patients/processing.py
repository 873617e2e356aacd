"""What segmenting and filling a real scan have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from bids_lesionsim import store
from bids_lesionsim.anatomy import label_check, scan_quality
from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.anatomy.scan_quality import ScanQuality
from bids_lesionsim.errors import InputError, MissingInputError
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.imaging.zero_level import with_true_zero
from bids_lesionsim.inputs.assessment import assess_file
from bids_lesionsim.inputs.filenames import sidecar
from bids_lesionsim.model.scans import Atlas, Patient, Scan
from bids_lesionsim.patients.scan_result import ScanResult
from bids_lesionsim.segmenters import remedies
from bids_lesionsim.segmenters.apply import Checked
from bids_lesionsim.simulation.drawn import carried_lesions, check_in_brain, describe_mask
from bids_lesionsim.version import __version__
from bids_lesionsim.workflow.workspace import Workspace

GENERATOR = "bids_lesionsim"


class Processing(Protocol):
    """What is done to each scan, be it a file or one of a dataset's."""

    @property
    def atlases(self) -> Sequence[Atlas]: ...

    def versions(self, scan: Scan) -> Mapping[str, str]: ...

    def file_name(self, scan: Scan) -> str:
        """The image's name in a derivative dataset. Raises if the scan lacks what is needed."""

    def replaces(self, scan: Scan) -> Sequence[str]:
        """The other names that the same command may have given this result before."""

    def files(self, image: Path) -> tuple[Path, ...]:
        """Everything that `apply` may write."""

    def apply(self, scan: Scan, image: Path, workspace: Workspace) -> ScanResult: ...


@dataclass(frozen=True)
class LoadedScan:
    """All on the T1w's grid. Where no brain is found, `brain` is the whole view."""

    scan: Scan
    t1w: Image
    brain: Mask
    lesions: Mask | None
    quality: ScanQuality

    @classmethod
    def read(cls, scan: Scan, *, with_mask: bool) -> Self:
        t1w = read_image(scan.t1w)
        patient = scan if with_mask and isinstance(scan, Patient) else None
        lesions = carried_lesions(patient, t1w) if patient else None
        quality = assess_file(scan, t1w, lesions)
        upright = Image(with_true_zero(t1w, lesions).data, t1w.grid.squared())
        try:
            brain = Mask(find_brain(upright, lesions).data, t1w.grid)
        except InputError:
            brain = Mask(np.ones(t1w.grid.shape, np.bool_), t1w.grid)
        if patient and lesions and quality.to_template:
            check_in_brain(patient, lesions, brain)
        return cls(scan, t1w, brain, lesions, quality)

    def result(
        self,
        method: str,
        volumes_mm3: Mapping[str, float | None],
        warnings: Sequence[str],
        made: Checked[Any],
    ) -> ScanResult:
        scan, mask, load_ml = self.scan, None, None
        if self.lesions and isinstance(scan, Patient):
            inside = scan.lesion_mask.is_relative_to(scan.dataset.root)
            mask = str(
                scan.lesion_mask.relative_to(scan.dataset.root) if inside else scan.lesion_mask
            )
            load_ml = round(self.lesions.volume_mm3 / 1000, 3)
        warnings = [*(finding.message for finding in made.findings), *warnings]
        found = made.acquisition.to_json() if made.acquisition else None
        return ScanResult(
            scan.name, method, volumes_mm3, warnings, bool(made.failure), mask, load_ml, found
        )

    def write_sidecar(
        self, image: Path, result: ScanResult, versions: Mapping[str, str], **more: object
    ) -> None:
        """Written first: it marks the files beside it as ours."""
        description = {
            "Method": result.method,
            "Warnings": result.warnings,
            "Versions": {GENERATOR: __version__, **versions},
            **more,
        }
        if result.acquisition:
            description["Acquisition"] = result.acquisition
        if self.lesions and isinstance(self.scan, Patient):
            description["LesionMask"] = describe_mask(self.scan) | {"File": result.lesion_mask}
        store.write_json(sidecar(image), description)


def route_versions(remedy: str | None) -> dict[str, str]:
    """What a patient's result depends on besides its segmenter."""
    checks = {"checks": f"{scan_quality.ALGORITHM}.{label_check.ALGORITHM}"}
    own = remedies.versions(remedy) if remedy else {}
    return checks | {f"{remedy}: {name}": version for name, version in own.items()}


def require_mask(scan: Scan, method: str) -> None:
    if not isinstance(scan, Patient):
        raise MissingInputError(
            f"{method} needs a lesion mask for {scan.t1w}. Give one with the scan (see --help), or "
            "add a *_label-L_mask.nii.gz to the dataset."
        )


def beside(image: Path, ending: str) -> Path:
    return image.with_name(sidecar(image).stem + ending)
