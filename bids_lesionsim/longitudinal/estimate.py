"""The change of every structure between any two of a person's visits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bids_lesionsim import store
from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.longitudinal.compartments import IS_TISSUE, MEASURES
from bids_lesionsim.longitudinal.differences import Residuals
from bids_lesionsim.longitudinal.scale import brain_scale
from bids_lesionsim.longitudinal.template import build_template
from bids_lesionsim.longitudinal.uncertainty import error_covariance
from bids_lesionsim.longitudinal.visit import PreparedVisit

ALGORITHM = 1

_NOTABLE_DRIFT = 0.003
_MAP_SIGMA_MM = 2.5


@dataclass(frozen=True)
class Estimate:
    """`error_pct` is a standard error."""

    change_pct: float
    error_pct: float


@dataclass(frozen=True)
class PairChange:
    """`estimates` are by the names of `MEASURES`, less those that have no label."""

    estimates: Mapping[str, Estimate]
    warnings: Sequence[str]
    same_protocol: bool


@dataclass(frozen=True)
class AlignedVisit:
    """A visit on the template's grid. It is moved only as a whole, so its changes still show."""

    image: Image
    brain: Mask
    labels: Labels
    lesions: Mask


class Changes:
    """Raises InputError if the visits are not of one person. They are then known by name."""

    def __init__(self, visits: Sequence[PreparedVisit]) -> None:
        # The method favours no visit. In the order of their content, neither does its rounding.
        self._visits = sorted(visits, key=lambda v: store.bytes_fingerprint(v.image.data.tobytes()))
        self._numbers = {visit.name: number for number, visit in enumerate(self._visits)}
        self._template = template = build_template(self._visits)
        self._residuals = Residuals(self._visits, template)
        model, lattice = template.model, template.level.lattice
        growths = [
            model.growth(lattice.listed(template.jacobians(n)) - 1) for n in range(len(visits))
        ]
        volumes = model.shares.sum(axis=1) * (1 + np.array(growths, float))
        self._scale = brain_scale(template, np.log(volumes @ IS_TISSUE))
        self._volumes = volumes * np.exp(self._scale.size)[:, None]

    def between(self, baseline: str, followup: str) -> PairChange:
        first, second = self._numbers[baseline], self._numbers[followup]
        before, after = self._volumes[first], self._volumes[second]
        differences = self._residuals.between(first, second)
        drift = self._scale.unverified[second] - self._scale.unverified[first]
        mean = (before + after) / 2
        covariance = error_covariance((after - before) / np.maximum(mean, 1e-9), differences, drift)
        estimates = {}
        for name, parts in MEASURES.items():
            if mean @ parts > 0:
                weights = mean * parts / (mean @ parts)
                ratio = (after @ parts) / (before @ parts)
                error = np.sqrt(weights @ covariance @ weights)
                estimates[name] = Estimate(100 * float(ratio - 1), 100 * float(error))

        protocol = list(differences.warnings(baseline, followup))
        warnings = protocol.copy()
        if abs(drift) > _NOTABLE_DRIFT:
            warnings.append(
                f"A change of {drift:+.1%} in the size of everything, CSF included, was put down "
                "to the scanner and left out. Only scans with their skulls could confirm that."
            )
        if np.array_equal(self._visits[first].image.data, self._visits[second].image.data):
            warnings.append("The two visits are copies of one scan. Check the files.")
        return PairChange(estimates, warnings, not protocol)

    def aligned(self, name: str) -> AlignedVisit:
        number, grid = self._numbers[name], self._template.level.lattice.grid
        visit, linear = self._visits[number], self._template.warps[number].linear
        return AlignedVisit(
            linear.pull(visit.image, grid),
            linear.pull(visit.brain, grid),
            linear.pull(visit.labels, grid),
            linear.pull(visit.lesions, grid),
        )

    def change_map_pct(self, baseline: str, followup: str) -> Image:
        """The local change of volume, smoothed, on the template's cells. 0 beyond the brain."""
        first, second = self._numbers[baseline], self._numbers[followup]
        template, cells = self._template, self._template.level.lattice.cell_grid
        before, after = (
            gaussian(template.jacobians(n), _MAP_SIGMA_MM / cells.spacing_mm)
            * np.exp(self._scale.size[n])
            for n in (first, second)
        )
        return Image(100 * (after / before - 1) * template.brain, cells)
