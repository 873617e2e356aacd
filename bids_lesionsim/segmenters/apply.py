"""The one route by which a method meets a scan: in a study, for a patient, and in a benchmark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from bids_lesionsim.anatomy.label_check import check_labels
from bids_lesionsim.anatomy.scan_quality import ScanQuality, assess_scan
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure, only_structures
from bids_lesionsim.errors import LesionSimError, ToolFailedError, ToolTimeoutError
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.imaging.zero_level import on_scale_of, with_true_zero
from bids_lesionsim.model.acquisition import Acquisition
from bids_lesionsim.model.findings import Finding, failure_among
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.segmenters import remedies
from bids_lesionsim.segmenters.methods import Method
from bids_lesionsim.segmenters.protocol import Segmentation, Segmenter, mask_aware
from bids_lesionsim.workflow.tasks import Status
from bids_lesionsim.workflow.workspace import Workspace

V = TypeVar("V", Image, Labels)


@dataclass(frozen=True)
class Checked(Generic[V]):
    """What a method made, and all that was found wrong with it or with its scan.

    After a failure, `made` is for a picture only, and None if there is nothing to show.
    """

    made: V | None
    findings: Sequence[Finding]
    timed_out: bool = False
    acquisition: Acquisition | None = None
    found_lesions: Mask | None = None

    @property
    def failure(self) -> str:
        return failure_among(self.findings)

    @property
    def status(self) -> Status:
        return "timeout" if self.timed_out else "failed" if self.failure else "ok"

    def require(self) -> V:
        if self.made is None or self.failure:
            raise ToolFailedError(self.failure)
        return self.made


def apply_method(
    method: Method,
    segmenter: Segmenter,
    t1w: Image,
    atlases: Sequence[Atlas],
    workspace: Workspace,
    *,
    lesions: Mask | None = None,
    quality: ScanQuality | None = None,
    structures: Sequence[Structure] = PAPER_STRUCTURES,
) -> Checked[Labels]:
    """`lesions` is the mask for the method's remedy. `quality` spares judging the scan again.

    A method's own error is a result. Trouble with the machine or with an input is raised.
    """
    quality = quality or assess_scan(t1w, lesions)
    if lesions and method.fills:
        filled = apply_fill(str(method.remedy), t1w, lesions, atlases, workspace, quality)
        if filled.failure:
            return Checked(None, filled.findings, filled.timed_out)
        t1w = filled.require()

    def segment() -> Checked[Labels]:
        image, own = with_true_zero(t1w, lesions), atlases if segmenter.uses_atlases else ()
        if lesions and method.remedy == "mask" and (aware := mask_aware(segmenter)):
            labels = aware.segment(image, own, workspace, lesions)
        else:
            labels = segmenter.segment(image, own, workspace)
        if not (isinstance(labels, Labels) and labels.grid.matches(t1w.grid)):
            raise ToolFailedError(f"`{segmenter.name}` did not return Labels on the image's grid.")
        return check_result(labels, t1w, quality, structures)

    return _attempt(segment, quality, workspace)


def apply_fill(
    remedy: str,
    t1w: Image,
    lesions: Mask,
    atlases: Sequence[Atlas],
    workspace: Workspace,
    quality: ScanQuality,
) -> Checked[Image]:
    """The scan on its own intensity scale, changed only within `lesions`."""

    def fill() -> Checked[Image]:
        filled = remedies.fill(remedy, with_true_zero(t1w, lesions), lesions, atlases, workspace)
        return Checked(on_scale_of(t1w, filled, lesions), quality.findings)

    return _attempt(fill, quality, workspace)


def check_result(
    labels: Labels, t1w: Image, quality: ScanQuality, structures: Sequence[Structure]
) -> Checked[Labels]:
    """Keeps the structures of labels from any source, and judges them."""
    own = labels if isinstance(labels, Segmentation) else Segmentation(labels.data, labels.grid)
    labels = Labels(labels.data, t1w.grid)
    findings = [*quality.findings, *own.findings, *check_labels(labels, t1w, quality, structures)]
    return Checked(
        only_structures(labels, structures),
        findings,
        acquisition=own.acquisition,
        found_lesions=own.lesions,
    )


def _attempt(
    work: Callable[[], Checked[V]], quality: ScanQuality, workspace: Workspace
) -> Checked[V]:
    nothing: Checked[V] = Checked(None, quality.findings)
    if nothing.failure:
        return nothing
    try:
        return work()
    except ToolFailedError as error:
        reason, timed_out = str(error), isinstance(error, ToolTimeoutError)
    except (LesionSimError, OSError, MemoryError):
        raise
    except Exception as error:
        reason, timed_out = f"The method raised {workspace.log_error(error)}", False
    findings = [*quality.findings, Finding("failure", reason)]
    return replace(nothing, findings=findings, timed_out=timed_out)
