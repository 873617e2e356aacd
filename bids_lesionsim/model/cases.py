"""A case is one image made from one host."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["healthy", "lesion", "sham", "noise", "resampled", "atrophy"]


@dataclass(frozen=True)
class Case:
    """`donor` is a donor's label. A lesion case with no `dose_ml` takes all of its lesions."""

    kind: Kind
    donor: str | None = None
    dose_ml: float | None = None
    repeat: int | None = None

    @property
    def label(self) -> str:
        """The `desc` entity of the case's files."""
        if self.kind == "lesion":
            dose = "" if self.dose_ml is None else f"x{self.dose_ml:g}ml".replace(".", "p")
            return f"ms{self.donor}{dose}"
        return f"{self.kind}{self.donor or self.repeat or ''}"

    @property
    def has_mask(self) -> bool:
        """Whether there is a lesion mask to hand to a remedy."""
        return self.kind in ("lesion", "sham")

    @property
    def is_deformed(self) -> bool:
        """Whether its anatomy has moved, so that it has manual labels of its own."""
        return self.kind in ("resampled", "atrophy")

    @property
    def baseline(self) -> "Case":
        """The case that its changes are measured from."""
        return RESAMPLED if self.is_deformed else HEALTHY


HEALTHY, RESAMPLED, ATROPHY = Case("healthy"), Case("resampled"), Case("atrophy")
