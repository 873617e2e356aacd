"""Validates the names of a dataset's scans, and applies a BIDS filter file to them."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from bids_lesionsim.errors import InputError, MissingInputError, Problems, UsageError
from bids_lesionsim.inputs.dataset import DESCRIPTION, Folder, read_object
from bids_lesionsim.inputs.filenames import CONTRASTS, T1W_SUFFIXES, BidsFile
from bids_lesionsim.store import require_file

Role = Literal["hosts", "donors", "atlases"]
Filters = Mapping[str, Mapping[str, Any]]

_SECTIONS = ("donors", "atlases")
# fMRIPrep's other queries, so that one file can serve both programs.
_IGNORED = ("bold", "sbref", "fmap", "roi", "dwi", "pet", "asl")
_OR_SKIP = "or pass --skip-bids-validation."


def read_filters(path: Path | None, role: Role) -> Filters:
    """Queries by suffix. The file's top level is for the hosts; the others have a section each."""
    if path is None:
        return {}
    require_file(path)
    known = {suffix.lower(): suffix for suffix in ("T1w", *CONTRASTS)}
    top = _queries(path, read_object(path), [*known, *_SECTIONS])
    sections = {name: _queries(path, top.get(name, {}), list(known)) for name in _SECTIONS}
    filters = {known[key]: query for key, query in sections.get(role, top).items() if key in known}
    _require_entities(path, {entity for query in filters.values() for entity in query})
    return filters


def _queries(path: Path, content: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """One level of a filter file, by lower-case key."""
    queries = {key.strip().lower(): query for key, query in content.items()}
    if len(queries) < len(content) or not all(
        key in (*keys, *_IGNORED) and isinstance(query, dict) for key, query in queries.items()
    ):
        raise UsageError(
            f'{path} is not a BIDS filter file, such as {{"t1w": {{"run": 1}}}}. '
            f"In place of {', '.join(content)}, its keys may be, once each: {', '.join(keys)}."
        )
    return queries


def accepted_scans(folder: Folder, scans: Collection[BidsFile], filters: Filters) -> set[Path]:
    """Those of `scans` that pass the filters. With nothing to ask, pybids is not even imported."""
    accepted = []
    for scan in scans:
        query = filters.get("T1w" if scan.suffix in T1W_SUFFIXES else scan.suffix)
        if query is None or _passes(scan, folder, query):
            accepted.append(scan)
    return {scan.path for scan in accepted}


def validate_names(folder: Folder, paths: Collection[Path]) -> None:
    """By the validator that pybids uses. We name a scan that it would leave out."""
    from bids_validator import BIDSValidator

    if not folder.description:
        raise MissingInputError(f"{folder.root} has no {DESCRIPTION}. Add one, {_OR_SKIP}")
    if folder.description.get("DatasetType") == "derivative":
        return  # it knows the names of raw scans only
    validator, problems = BIDSValidator(), Problems()
    for path in sorted(paths):
        if not validator.is_bids(f"/{path.relative_to(folder.root).as_posix()}"):
            problems.add(InputError(f"{path} is not a valid BIDS name. Rename it, {_OR_SKIP}"))
    problems.raise_if_any()


def _passes(scan: BidsFile, folder: Folder, query: Mapping[str, Any]) -> bool:
    """A layout's own queries would also read entities into the folders above the dataset."""
    from bids.layout import parse_file_entities

    found = parse_file_entities(f"/{scan.path.relative_to(folder.root)}")

    def matches(value: Any, wanted: Any) -> bool:
        if isinstance(wanted, list):
            return any(matches(value, item) for item in wanted)
        if value is None or wanted is None:
            return value is wanted
        if isinstance(value, int) and str(wanted).isdecimal():
            return value == int(wanted)
        return str(wanted).lstrip(".") in ("*", str(value).lstrip("."))

    return all(matches(found.get(entity), wanted) for entity, wanted in query.items())


def _require_entities(path: Path, keys: Collection[str]) -> None:
    if not keys:
        return
    from bids.layout import Config

    known = {name for config in ("bids", "derivatives") for name in Config.load(config).entities}
    if unknown := sorted(set(keys) - known):
        raise UsageError(
            f"The filter file {path} asks for `{unknown[0]}`, which is no entity. "
            "Use pybids' names, such as session, acquisition, reconstruction or run."
        )
