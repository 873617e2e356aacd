"""The choices that decide what a simulated image looks like."""

from dataclasses import dataclass, fields
from typing import Literal, get_args

from bids_lesionsim.errors import UsageError

_RANGES = {
    "blur_sigma_mm": (0, 5),
    "ventricle_distance_mm": (0, 50),
    "min_lesion_mm3": (0, 100_000),
    "noise_pct": (0.01, 20),
    "random_seed": (0, 2**32 - 1),
}


@dataclass(frozen=True)
class Settings:
    """The choices that decide what a simulated image looks like. A folder holds one `Settings`.

    Parameters
    ----------
    registration : {"builtin", "niftyreg"}
        Aligns donors with hosts.
    tissue : {"builtin", "fast"}
        Finds the tissue classes.
    brain_mask : {"builtin", "bet"}
        Finds the brain of a whole head whose dataset has no mask.
    matching : {"local", "histogram"}
        Brings the donor's intensities to the host's.
    blending : {"together", "sequential"}
        Blends all lesions once, or one at a time.
    blur_sigma_mm : float
        The blur of the lesion mask.
    connectivity : {6, 18, 26}
        The neighbours that join voxels into a lesion.
    ventricle_distance_mm : float
        A lesion this near a ventricle follows it.
    min_lesion_mm3 : float
        Only larger lesions are grafted.
    noise_pct : float
        The noise control's deviation, as a percentage of white matter's intensity.
    random_seed : int
        Seeds the controls, the doses and the statistics.

    Examples
    --------
    >>> Settings(min_lesion_mm3=10).min_lesion_mm3
    10.0
    """

    registration: Literal["builtin", "niftyreg"] = "builtin"
    tissue: Literal["builtin", "fast"] = "builtin"
    brain_mask: Literal["builtin", "bet"] = "builtin"
    matching: Literal["local", "histogram"] = "local"
    blending: Literal["together", "sequential"] = "together"
    blur_sigma_mm: float = 0.5
    connectivity: Literal[6, 18, 26] = 26
    ventricle_distance_mm: float = 1.5
    min_lesion_mm3: float = 27.0
    noise_pct: float = 0.5
    random_seed: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            value, choices = getattr(self, field.name), get_args(field.type)
            if choices and value not in choices:
                raise UsageError(f"{field.name} is {value!r}: choose from {choices}.")
        for name, (least, most) in _RANGES.items():
            if not least <= (value := getattr(self, name)) <= most:
                raise UsageError(f"{name} is {value}: it must be from {least} to {most}.")
            # 27 and 27.0 are one setting, and must be recorded alike.
            object.__setattr__(self, name, type(getattr(Settings, name))(value))


PAPER_SETTINGS = Settings(
    registration="niftyreg",
    tissue="fast",
    brain_mask="bet",
    matching="histogram",
    blending="sequential",
)
