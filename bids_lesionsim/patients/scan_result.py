"""What became of one real scan, and its row in a table of volumes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bids_lesionsim.anatomy.structures import (
    PAPER_STRUCTURES,
    VENTRICLES,
    sums_of,
)
from bids_lesionsim.tsv import Row

SUMS = sums_of(PAPER_STRUCTURES)
_FIRST = tuple(structure.name for structure in PAPER_STRUCTURES)
_LATER = (*(each.name for each in SUMS), *(each.name for each in VENTRICLES), "Brain", "eTIV")
MEASURES = (*_FIRST, *_LATER)
COLUMNS = (
    *("scan", "method", "warnings", *_FIRST),
    *("subject", "session", *_LATER, "lesions_ml", "lesion_mask"),
)


@dataclass(frozen=True)
class ScanResult:
    """What `segment` or `fill` made of one scan.

    Attributes
    ----------
    scan : str
        Its BIDS entities, or its file's name.
    method : str
        The method, or for a fill the remedy.
    volumes_mm3 : mapping of str to float or None
        By the columns of volumes.tsv; None where there is no number to trust. A fill has none.
    warnings : sequence of str
        Why a volume is None, and any lesser doubts. Empty when all looks right.
    failed : bool
        Whether nothing could be measured or filled.
    lesion_mask : str or None
        The mask file that was used.
    lesions_ml : float or None
        Its volume on the scan's grid.
    acquisition : mapping or None
        The contrast, enhancement and slice thickness that `fusion` found, as in the sidecar.
    """

    scan: str
    method: str
    volumes_mm3: Mapping[str, float | None]
    warnings: Sequence[str]
    failed: bool = False
    lesion_mask: str | None = None
    lesions_ml: float | None = None
    acquisition: Mapping[str, Any] | None = None


def volumes_row(result: ScanResult) -> Row:
    entities = dict(re.findall(r"(?:^|_)(sub|ses)-([A-Za-z0-9]+)", result.scan))
    return {
        "scan": result.scan,
        "method": result.method,
        "warnings": " ".join(result.warnings) or None,
        **{
            name: None if mm3 is None else round(mm3, 1) for name, mm3 in result.volumes_mm3.items()
        },
        "subject": entities.get("sub"),
        "session": entities.get("ses"),
        "lesions_ml": result.lesions_ml,
        "lesion_mask": result.lesion_mask,
    }
