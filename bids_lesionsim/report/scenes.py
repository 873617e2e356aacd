"""Reads one host's images from an output folder, for drawing."""

from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.report.slices import Slicer
from bids_lesionsim.segmenters.methods import parse_method


class Scene:
    """A host's healthy image, and its other files on demand. One that is not there is None."""

    def __init__(self, out: OutputFolder, host: str) -> None:
        self._out, self._host = out, host
        self.healthy = read_image(out.image(host, HEALTHY.label))
        self.brain = read_mask(out.brain_mask(host))
        self.slicer = Slicer(self.healthy, self.brain)

    @staticmethod
    def can_show(out: OutputFolder, host: str, case: str) -> bool:
        """A run may be unfinished, and users delete images to save room."""
        needed = out.image(host, HEALTHY.label), out.brain_mask(host), out.image(host, case)
        return all(path.exists() for path in needed)

    def image(self, case: str) -> Image:
        return read_image(self._out.image(self._host, case))

    def filled(self, case: str, remedy: str) -> Image | None:
        path = self._out.filled_image(self._host, case, remedy)
        return read_image(path) if path.exists() else None

    def lesions(self, case: str) -> Mask:
        """Empty for a case that has no mask."""
        path = self._out.lesion_mask(self._host, case)
        return read_mask(path) if path.exists() else self.brain.with_data(self.brain.data & False)

    def labels(self, case: str, method: str) -> Labels | None:
        path = self._out.segmentation(self._host, case, method)
        return read_labels(path) if path.exists() else None

    def baseline(self, method: str) -> Labels | None:
        """What a method's changes are measured from: its plain segmenter on the healthy case."""
        return self.labels(HEALTHY.label, parse_method(method).segmenter)

    def manual(self, case: Case = HEALTHY) -> Labels | None:
        path = self._out.manual_labels(self._host, case)
        return read_labels(path) if path.exists() else None
