"""Tables that every run writes anew. One that a user has edited is moved aside, never lost."""

import logging
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.tsv import Row, format_rows
from bids_lesionsim.workflow.folder import RunFolder

log = logging.getLogger(__name__)


def rewrite_table(out: RunFolder, path: Path, rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Hold a lock that covers the table."""
    # Named after the digests of what we wrote. The old one goes last, in case of a kill.
    markers = out.records / "tables" / path.relative_to(out.root)
    content = format_rows(rows, columns).encode()
    known = set(markers.glob("[!.]*"))
    if path.exists() and _is_edited(path.read_bytes(), content, {file.name for file in known}):
        names = (path.with_stem(f"{path.stem}_edited-{n}") for n in count(1))
        aside = path.rename(next(name for name in names if not name.exists()))
        log.warning("%s was edited, and is written anew. Your version is now %s.", path, aside.name)
    store.write_text(marker := markers / store.bytes_fingerprint(content), "")
    store.write_bytes(path, content)
    for earlier in known - {marker}:
        earlier.unlink()


def _is_edited(found: bytes, new: bytes, digests: set[str]) -> bool:
    if digests:
        return store.bytes_fingerprint(found) not in digests
    # Format 1 kept no digests, so only a column of the user's own can be told.
    old_columns, new_columns = (set(table.split(b"\n")[0].split(b"\t")) for table in (found, new))
    return not old_columns <= new_columns
