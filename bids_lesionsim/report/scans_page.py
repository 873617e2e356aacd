"""One page with the picture of every scan in a dataset, the doubtful ones first."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from bids_lesionsim.report.pages import write_page


@dataclass(frozen=True)
class ScanCard:
    scan: str
    method: str
    warnings: Sequence[str]
    failed: bool
    picture: Path


def write_scans_page(path: Path, cards: Sequence[ScanCard]) -> None:
    """The pictures are linked: hundreds of them would not fit in one file."""
    ordered = sorted(cards, key=lambda card: (not card.failed, not card.warnings))
    write_page(
        path,
        "scans.html",
        cards=[(card, quote(card.picture.relative_to(path.parent).as_posix())) for card in ordered],
        n_failed=sum(card.failed for card in cards),
        n_doubtful=sum(bool(card.warnings) and not card.failed for card in cards),
    )
