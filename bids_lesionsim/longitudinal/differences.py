"""How two aligned scans differ other than in anatomy: protocol, noise and artefacts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.longitudinal.matching import KNOTS, Comparison
from bids_lesionsim.longitudinal.template import Template
from bids_lesionsim.longitudinal.visit import PreparedVisit

# On the scale where white matter is 1.
_ENHANCED, _BRIGHTER = 1.15, 0.25
# Beyond these, two scans are said to differ.
_OTHER_CONTRAST = 0.012
# Thick slices blur an edge by more or less, as they happen to fall on it.
_OTHER_BLUR_MM2, _OTHER_BLUR_PER_SLICE = 0.5, 0.1
_OTHER_THICKNESS = 1.2
_OTHER_ENHANCEMENT = 0.0004


@dataclass(frozen=True)
class Differences:
    """Of a second scan from a first.

    `contrast` is the spread of their difference over the brain's intensities, and `blur_mm2` the
    difference of their blur's variance where it is largest. `enhanced` is the share of the brain
    that is bright in each alone. `noise_mm` is, around each compartment, the shift of its edges
    that would explain all that the fit leaves.
    """

    contrast: float
    blur_mm2: float
    slices_mm: tuple[float, float]
    enhanced: tuple[float, float]
    noise_mm: Array

    @property
    def enhancement(self) -> float:
        return self.enhanced[1] - self.enhanced[0]

    def warnings(self, first: str, second: str) -> Iterator[str]:
        found = []
        if abs(self.enhancement) > _OTHER_ENHANCEMENT:
            found.append(f"gadolinium (only {second if self.enhancement > 0 else first} enhances)")
        if self.contrast > _OTHER_CONTRAST:
            found.append("contrast")
        if max(self.slices_mm) > _OTHER_THICKNESS * min(self.slices_mm):
            found.append("slice thickness ({:.2g} and {:.2g} mm)".format(*self.slices_mm))
        elif (
            abs(self.blur_mm2) > _OTHER_BLUR_MM2 + _OTHER_BLUR_PER_SLICE * max(self.slices_mm) ** 2
        ):
            blurred = second if self.blur_mm2 > 0 else first
            found.append(f"slice thickness or sharpness ({blurred} is more blurred)")
        if found:
            yield f"The protocols differ in {'; '.join(found)}. The error is widened."


class Residuals:
    """What each visit's fit leaves. Those of any pair follow by subtraction, with no new fit."""

    def __init__(self, visits: Sequence[PreparedVisit], template: Template) -> None:
        self._template = template
        self._slices_mm = [float(visit.image.grid.spacing_mm.max()) for visit in visits]
        self._steepness = np.zeros(len(template.level.lattice.cells), np.float32)
        # One voxel of each cell is sample enough.
        self._values = [values[0].copy() for values in template.level.aligned(template.warps)]

        def summary(found: Comparison, _: int) -> Array:
            self._steepness = np.maximum(self._steepness, (found.gradient[:, 0] ** 2).sum(axis=0))
            return np.concatenate([found.contrast, found.blur, found.residual[0]])

        self._summaries = template.level.for_each_visit(template.warps, summary)

    def between(self, first: int, second: int) -> Differences:
        level, shares = self._template.level, self._template.model.shares
        spacing_mm = float(level.lattice.grid.spacing_mm[0])
        trust = level.trust[first] * level.trust[second]
        contrast, blur, residual = np.split(
            self._summaries[second] - self._summaries[first], [len(KNOTS), len(KNOTS) + 6]
        )
        before, after = (self._values[number][trust > 0] for number in (first, second))
        mean = (before + after) / 2
        shifts = np.interp(mean[mean < _ENHANCED], KNOTS, contrast)
        blurs = np.linalg.eigvalsh(blur[np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2]])])
        return Differences(
            float(shifts.std()),
            float(blurs[np.abs(blurs).argmax()]) * spacing_mm**2,
            (self._slices_mm[first], self._slices_mm[second]),
            (_enhanced(before, after), _enhanced(after, before)),
            spacing_mm
            * np.sqrt(shares @ (trust * residual**2) / (shares @ (trust * self._steepness) + 1e-9)),
        )


def _enhanced(values: Array, others: Array) -> float:
    return float(np.mean((values > _ENHANCED) & (values > others + _BRIGHTER)))
