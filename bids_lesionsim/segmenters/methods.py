"""Names of methods: a segmenter, then perhaps a remedy, then which lesion mask that is given."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, cast

from bids_lesionsim.errors import UsageError

if TYPE_CHECKING:
    from bids_lesionsim.segmenters.protocol import Segmenter

Remedy = Literal["mask", "fill", "wmfill"]
Flaw = Literal["erode", "dilate", "miss"]

_NAME = re.compile(
    r"(?P<segmenter>[A-Za-z0-9]+)"
    r"(\+(?P<remedy>mask|fill|wmfill)(?P<exact>\+exact)?"
    r"(\+(?P<flaw>(erode|dilate)(?=[1-9]$)|miss)(?P<amount>[1-9][0-9]?))?)?"
)


@dataclass(frozen=True)
class Method:
    """`amount` is in mm for `erode` and `dilate`, and in per cent of the lesions for `miss`.

    A remedy is given the mask that a user would have or, if `exact`, the placed lesions.
    """

    name: str
    segmenter: str
    remedy: Remedy | None = None
    flaw: Flaw | None = None
    amount: int = 0
    exact: bool = False

    @property
    def fills(self) -> bool:
        """Whether the segmenter is shown a filled image."""
        return self.remedy in ("fill", "wmfill")

    @property
    def variant(self) -> str:
        """The name less the segmenter, such as `fill+erode1`; empty for a plain segmenter."""
        return self.name.partition("+")[2]


def parse_method(name: str) -> Method:
    parts = _NAME.fullmatch(name)
    if parts is None:
        raise UsageError(
            f"{name!r} is not a method. Name a segmenter; add +mask, +fill or +wmfill for a "
            "remedy; then +exact to give it the placed lesions for a mask; and last +erode1, "
            "+dilate1 (1 to 9 mm) or +miss30 (1 to 99%) for an imperfect lesion mask, as in "
            "fusion+fill+erode1."
        )
    return Method(
        name,
        parts["segmenter"],
        cast(Remedy | None, parts["remedy"]),
        cast(Flaw | None, parts["flaw"]),
        int(parts["amount"] or 0),
        bool(parts["exact"]),
    )


def needs_atlases(method: Method, segmenter: "Segmenter") -> bool:
    return segmenter.uses_atlases or method.remedy == "fill"
