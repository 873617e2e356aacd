"""Downloads open collections as BIDS datasets, and remembers where the atlases went."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from bids_lesionsim import store
from bids_lesionsim.anatomy.schemes import SCHEMES
from bids_lesionsim.derivatives import authoring
from bids_lesionsim.errors import InputError, MissingInputError, OutputError, Problems, UsageError
from bids_lesionsim.inputs.reading import read_atlases
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.open_data.catalog import MANUAL, Collection, Download
from bids_lesionsim.tsv import write_rows

GITHUB = "https://raw.githubusercontent.com"
ATLAS_VARIABLE = "LESIONSIM_ATLAS_DIR"
_PAUSES_S = (0, 0.5, 2, 8)
_TIMEOUT_S = 60


def fetch(
    folder: Path,
    collections: Sequence[Collection],
    mirror: str = GITHUB,
    on_file: Callable[[Path], None] = lambda path: None,
) -> None:
    """Lay each collection out under `folder`, downloading only the files that are not there.

    `mirror` has GitHub's layout: `<mirror>/<owner>/<repository>/<commit>/<path>`.
    """
    if not mirror.startswith(("http://", "https://", "file://")):
        raise UsageError(f"The mirror {mirror} must start with https://, http:// or file://.")
    for collection in collections:
        describe_collection(folder / collection.folder, collection)
    problems = Problems()
    for collection in collections:
        for download in collection.downloads:
            path = folder / collection.folder / download.target
            try:
                _obtain(download, path, f"{mirror.rstrip('/')}/{download.source}")
            except MissingInputError as error:
                # The server is gone, and every other file would wait for it in vain.
                problems.add(error)
                problems.raise_if_any()
            except (InputError, OutputError) as error:
                problems.add(error)
            on_file(path)
    problems.raise_if_any()


def remember_atlases(root: Path) -> None:
    """Make these the default atlases, for a user who has a home to remember them in."""
    with suppress(OSError, RuntimeError):
        store.write_text(_memo(), str(root.resolve()))


def fetched_atlases() -> Path | None:
    """The folder that `LESIONSIM_ATLAS_DIR` names, or else the atlases that were last fetched."""
    if named := os.environ.get(ATLAS_VARIABLE):
        return Path(named)
    with suppress(OSError, RuntimeError):
        if (root := Path(_memo().read_text())).is_dir():
            return root
    return None


def find_atlases(atlas_dir: Path | str | None, selection: Selection) -> list[Atlas]:
    """Those in `atlas_dir`, or else the fetched ones."""
    root = atlas_dir or fetched_atlases()
    if root is None:
        raise MissingInputError(
            "This method needs atlases. Give --atlas-dir, or download them with "
            "`lesionsim fetch DIR`."
        )
    return read_atlases(Path(root).absolute(), selection)


def _memo() -> Path:
    data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data_home, "bids_lesionsim", "atlas-dir.txt")


def describe_collection(root: Path, collection: Collection) -> None:
    """Claim `root`. What an earlier fetch wrote stays, with whatever the user has added."""
    authoring.check_ours(root, collection.name)
    if (root / "participants.tsv").exists():
        return
    name, license_name = collection.name, collection.license
    authoring.write_description(root, name, "raw", License=license_name)
    authoring.write_description(
        root / MANUAL,
        f"{name}: manual labels",
        "derivative",
        License=license_name,
        GeneratedBy=[{"Name": "Manual"}],
    )
    if collection.scheme:
        authoring.write_label_table(root / MANUAL, SCHEMES[collection.scheme])
    store.write_text(root / "README", f"{name}, laid out by bids_lesionsim.\n{collection.terms}\n")
    write_rows(root / "participants.tsv", collection.participants)


def _obtain(download: Download, path: Path, url: str) -> None:
    if path.exists():
        if not is_published(download, path.read_bytes()):
            raise OutputError(f"{path} is not the published file. Move it away, and fetch again.")
        return
    content = _get(url)
    if not is_published(download, content):
        raise InputError(
            f"{url} is corrupt: it has the wrong checksum, so {path} was not written. "
            "Fetch again, or from another --mirror."
        )
    store.remove_partials(path)
    store.write_bytes(path, content)


def _get(url: str) -> bytes:
    for pause_s in _PAUSES_S:
        time.sleep(pause_s)
        try:
            with urlopen(url, timeout=_TIMEOUT_S) as response:
                return response.read()
        except (OSError, HTTPException, ValueError) as error:
            cause = error
            if isinstance(error, HTTPError) and error.code == 404:
                break
    raise MissingInputError(
        f"Could not download {url} ({cause}). What came before it is kept: "
        "check the connection or --mirror, and fetch again."
    )


def is_published(download: Download, content: bytes) -> bool:
    return git_blob_sha1(content) == download.git_blob_sha1


def git_blob_sha1(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
