"""The licences of a study's source datasets: recorded in its folder, and named in its exports."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from bids_lesionsim.inputs.dataset import Folder

NOT_STATED = "no licence on record"


def stated_licence(root: Path) -> str | None:
    """A dataset's `License`, with those of its derivatives that differ: masks and labels can."""
    folder = Folder(root)
    own = folder.description.get("License")
    others = [
        f"{derivative.root.relative_to(root).as_posix()}: {licence}"
        for derivative in folder.derivatives
        if (licence := derivative.description.get("License")) and licence != own
    ]
    return "; ".join([str(own or NOT_STATED), *others]) if own or others else None


def source_entries(links: Mapping[str, str], stored: Iterable[Any]) -> list[dict[str, Any]]:
    """`SourceDatasets` for the linked datasets. What is stored outlives a dataset that has gone."""
    known = {entry.get("URL"): entry for entry in stored if isinstance(entry, dict)}
    entries = []
    for url in links.values():
        entry = known.get(url, {"URL": url})
        if url.startswith("file:") and (root := Path(url2pathname(urlparse(url).path))).is_dir():
            licence = stated_licence(root)
            entry = entry | ({"License": licence} if licence else {})
        entries.append(entry)
    return entries
