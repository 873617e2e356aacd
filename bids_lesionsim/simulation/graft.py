"""Grafts a donor's lesions into a host, and accounts for every one of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation import measures, toolbox
from bids_lesionsim.simulation.blending import Blend, Outline, Patch, blend
from bids_lesionsim.simulation.dictionary import CENTRE_COLUMNS, LesionDictionary
from bids_lesionsim.simulation.doses import take_dose
from bids_lesionsim.simulation.placement import Dropped, Placement, carry_lesions
from bids_lesionsim.simulation.preparation import T1W, PreparedScan
from bids_lesionsim.workflow.workspace import Workspace

_DOSE_TOLERANCE = 0.1
_FROM_DONOR = ["volume_mm3", "drawn_mm3", "contrast", *CENTRE_COLUMNS]
_COLUMNS = [
    *("lesion", "type", "status", "reason"),
    *("donor_volume_mm3", "placed_volume_mm3", "placed_share"),
    *("donor_contrast", "placed_contrast"),
    *(f"donor_{column}" for column in CENTRE_COLUMNS),
    *CENTRE_COLUMNS,
    *("donor_drawn_mm3", "drawn_volume_mm3"),
]


@dataclass(frozen=True, eq=False)
class Graft(Blend):
    """`mask` is what was placed and shows on T1w; `drawn` is the mask that a user would have.

    `table` has a row for every lesion of the donor.
    """

    drawn: Mask
    table: pd.DataFrame

    @property
    def n_lesions(self) -> int:
        return int((self.table["status"] == "placed").sum())


@dataclass(frozen=True, eq=False)
class Skipped:
    """No image was made; `reason` is a sentence for the user."""

    reason: str
    table: pd.DataFrame


def place_lesions(
    host: PreparedScan, dictionary: LesionDictionary, settings: Settings, workspace: Workspace
) -> Placement:
    """The slow part, shared by all doses: register the donor and carry its lesions over."""
    if not dictionary.lesions.data.any():
        dropped = dict.fromkeys(dictionary.table["lesion"], Dropped.INVISIBLE)
        return Placement(host, dictionary.donor, dictionary.table, (), dropped, ())
    registration = toolbox.registration(settings)
    alignment = registration.align(
        host.registration_input, dictionary.scan.registration_input, workspace
    )
    return carry_lesions(host, dictionary, alignment, settings)


def graft(
    placement: Placement, settings: Settings, dose_ml: float | None = None
) -> Graft | Skipped:
    """The host with all of the placed lesions, or with `dose_ml` of them."""
    if not placement.patches:
        return _skip(
            placement,
            f"Donor {placement.donor} has no lesion above {settings.min_lesion_mm3:g} mm³ that "
            "shows on its T1w and can be placed in this host.",
        )
    if dose_ml is None:
        return graft_patches(placement, placement.patches, placement.outlines, settings)

    patches, outlines = take_dose(placement, dose_ml, settings)
    result = graft_patches(placement, patches, outlines, settings) if patches else None
    load_ml = result.mask.volume_mm3 / 1000 if result else 0.0
    if result and load_ml >= (1 - _DOSE_TOLERANCE) * dose_ml:
        return result
    return _skip(
        placement,
        f"Donor {placement.donor} can supply only {load_ml:.2f} ml of a dose of {dose_ml:g} ml "
        "in this host.",
    )


def graft_patches(
    placement: Placement, patches: Sequence[Patch], outlines: Sequence[Outline], settings: Settings
) -> Graft:
    """Blend some of a placement's patches, and measure each on the finished image."""
    host = placement.host
    blended = blend(host, patches, settings)
    whole_mm3 = {patch.lesion: patch.mask.volume_mm3 for patch in placement.patches}
    placed = {}
    for patch in patches:
        box, lesion = patch.box, patch.mask
        around = measures.surroundings(
            lesion, host.white_matter.data[box] & ~blended.mask.data[box]
        )
        placed[patch.lesion] = {
            "placed_volume_mm3": measures.volume_mm3(lesion),
            "placed_share": lesion.volume_mm3 / whole_mm3[patch.lesion],
            "placed_contrast": measures.contrast(blended.images[T1W].data[box], lesion, around),
            **dict(zip(CENTRE_COLUMNS, measures.centre_mm(lesion), strict=True)),
        }
    drawn = blended.mask.data.copy()
    for outline in outlines:
        drawn[outline.box] |= outline.mask.data
    table = _account(placement, placed, outlines)
    return Graft(blended.images, blended.mask, blended.weights, Mask(drawn, host.grid), table)


def _skip(placement: Placement, reason: str) -> Skipped:
    return Skipped(reason, _account(placement, {}, ()))


def _account(
    placement: Placement, placed: Mapping[int, Mapping[str, float]], outlines: Sequence[Outline]
) -> pd.DataFrame:
    drawn_mm3 = {outline.lesion: measures.volume_mm3(outline.mask) for outline in outlines}
    donor = placement.lesions.rename(columns={name: f"donor_{name}" for name in _FROM_DONOR})
    rows = []
    for row in donor.to_dict("records"):
        number = row["lesion"]
        row["drawn_volume_mm3"] = drawn_mm3.get(number, 0.0)
        if number in placed:
            rows.append({**row, "status": "placed", **placed[number]})
        else:
            reason = placement.dropped.get(number, Dropped.NOT_IN_DOSE).value
            rows.append({**row, "status": "dropped", "reason": reason, "placed_volume_mm3": 0.0})
    return pd.DataFrame(rows, columns=_COLUMNS).round(4)
