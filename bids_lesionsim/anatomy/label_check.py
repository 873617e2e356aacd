"""The one check on labels, whoever made them: can they be this scan's structures?"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from bids_lesionsim.anatomy import coverage
from bids_lesionsim.anatomy.scan_quality import ScanQuality
from bids_lesionsim.anatomy.structures import (
    PAPER_STRUCTURES,
    PAPER_VALUES,
    Structure,
    pairs_of,
    values_of,
    volumes_mm3,
)
from bids_lesionsim.anatomy.template_fit import coarse_template
from bids_lesionsim.imaging.grid import Array, map_points
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.imaging.zero_level import blank_value
from bids_lesionsim.model.findings import Finding

ALGORITHM = 1

# The median distance of the structures' centres from the template's is under 5 mm in real brains.
_DOUBTFUL_SHIFT_MM, _LARGEST_SHIFT_MM = 10.0, 20.0
# Against the template's, scaled to the scan's brain. Tools and diseases differ widely.
_TOTAL_SIZES, _STRUCTURE_SIZES = (0.35, 2.3), (0.15, 3.0)
_TRIAL_SHIFT_MM = 3.0


def check_labels(
    labels: Labels, t1w: Image, quality: ScanQuality, structures: Sequence[Structure]
) -> list[Finding]:
    """`labels` are on the scan's grid. The check goes by `structures` and the paper's 15."""
    voxels = np.argwhere(labels.data != 0)
    values = labels.data[tuple(voxels.T)]
    if not np.isin(values, values_of(structures)).any():
        return [_failure("have none of the structures within the scan")]
    known = np.isin(values, values_of((*structures, *PAPER_STRUCTURES)))
    voxels, values = voxels[known], values[known]
    if np.mean(t1w.data[tuple(voxels.T)] == blank_value(t1w)) > 0.5:
        return [_failure("lie outside the brain, as if in another space")]

    to_template = np.array(quality.to_template)
    centres_mm = {
        structure: map_points(to_template, voxels[inside].mean(axis=0))
        for structure in dict.fromkeys((*PAPER_STRUCTURES, *structures))
        if (inside := np.isin(values, structure.values)).any()
    }
    if swapped := [
        left.name
        for left, right in pairs_of(list(centres_mm))
        if centres_mm[left][0] > centres_mm[right][0]
    ]:
        return [_failure(f"have their left on the right ({', '.join(swapped)})")]

    everything = list(dict.fromkeys((*structures, *PAPER_STRUCTURES)))
    cut = coverage.cut_structures(labels, t1w, quality.cut_faces, everything)
    hidden = values_of(s for s in PAPER_STRUCTURES if s.name in quality.out_of_view)
    cut |= {s.name for s in everything if not set(hidden).isdisjoint(s.values)}
    whole = [s for s in PAPER_STRUCTURES if s in centres_mm and s.name not in cut]
    voxel_mm3 = abs(np.linalg.det(to_template))
    findings = [
        *_place_findings({s: centres_mm[s] for s in whole}),
        *_size_findings({s: np.count_nonzero(values == s.value) * voxel_mm3 for s in whole}),
    ]
    deep = np.flatnonzero(np.isin(values, PAPER_VALUES))[::3]
    if whole and not findings and _fit_better_shifted(voxels[deep], values[deep], t1w):
        findings.append(Finding("doubt", "The labels do not follow the structures of the scan."))
    if names := tuple(structure.name for structure in structures if structure.name in cut):
        message = f"Cut by the field of view or by blanking, so not measured: {', '.join(names)}."
        findings.append(Finding("cut", message, names))
    return findings


def _fit_better_shifted(voxels: Array, values: Array, t1w: Image) -> bool:
    """Whether the structures would be more uniform 3 mm away, as another scan's mostly are.

    A scan's own labels are a fifth to two thirds less uniform there.
    """
    steps = np.diag(np.maximum(np.rint(_TRIAL_SHIFT_MM / t1w.grid.spacing_mm), 1).astype(int))

    def spread(shift: Array | int) -> float:
        seen = t1w.data[tuple((voxels + shift).clip(0, np.subtract(t1w.grid.shape, 1)).T)]
        return sum(float(seen[values == value].std()) for value in np.unique(values))

    return min(map(spread, (*steps, *-steps))) < spread(0)


def _place_findings(centres_mm: dict[Structure, Array]) -> Iterator[Finding]:
    if not centres_mm:
        return
    usual_mm = _template_centres_mm()
    shift_mm = np.median([np.linalg.norm(at - usual_mm[s.value]) for s, at in centres_mm.items()])
    where = f"lie about {shift_mm:.0f} mm from where the scan has these structures"
    if shift_mm > _LARGEST_SHIFT_MM:
        yield _failure(where)
    elif shift_mm > _DOUBTFUL_SHIFT_MM:
        yield Finding("doubt", f"The labels {where}. Look at them.")


def _size_findings(in_template_mm3: dict[Structure, float]) -> Iterator[Finding]:
    if not in_template_mm3:
        return
    found_mm3 = np.array(list(in_template_mm3.values()))
    usual_mm3 = volumes_mm3(coarse_template()[1], in_template_mm3)
    if not _TOTAL_SIZES[0] <= (total := found_mm3.sum() / usual_mm3.sum()) <= _TOTAL_SIZES[1]:
        yield _failure(f"have {total:.0%} of the usual volume")
    elif odd := tuple(
        structure.name
        for structure, size in zip(in_template_mm3, found_mm3 / usual_mm3, strict=True)
        if not _STRUCTURE_SIZES[0] <= size <= _STRUCTURE_SIZES[1]
    ):
        yield Finding("implausible", f"Far from any brain's volume: {', '.join(odd)}.", odd)


@cache
def _template_centres_mm() -> dict[int, Array]:
    labels = coarse_template()[1]
    voxels = np.argwhere(labels.data)
    values = labels.data[tuple(voxels.T)]
    return {v: labels.grid.to_world(voxels[values == v].mean(axis=0)) for v in PAPER_VALUES}


def _failure(cause: str) -> Finding:
    return Finding("failure", f"The labels {cause}.")
