"""The files that describe a dataset which we lay out: the demo's, a fetched one, an export."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bids_lesionsim import store
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.errors import OutputError
from bids_lesionsim.inputs.dataset import DESCRIPTION, Folder
from bids_lesionsim.tsv import write_rows

_LABEL_NAMES = {structure.value: structure.name for structure in PAPER_STRUCTURES} | {
    2: "Left-Cerebral-White-Matter",
    41: "Right-Cerebral-White-Matter",
    4: "Left-Lateral-Ventricle",
    43: "Right-Lateral-Ventricle",
    5: "Left-Inf-Lat-Vent",
    44: "Right-Inf-Lat-Vent",
    14: "3rd-Ventricle",
    15: "4th-Ventricle",
    24: "CSF",
}
NAMED_VALUES = tuple(_LABEL_NAMES)


def check_ours(root: Path, name: str) -> None:
    """Refuse a folder that holds anything but our dataset of this name."""
    if any(root.glob("[!.]*")) and Folder(root).description.get("Name") != name:
        raise OutputError(f"{root} holds files that lesionsim did not write. Give another folder.")


def write_description(root: Path, name: str, kind: str, **fields: Any) -> None:
    description = {"Name": name, "BIDSVersion": "1.10.0", "DatasetType": kind}
    store.write_json(root / DESCRIPTION, description | fields)


def write_label_table(root: Path, scheme: Mapping[int, int]) -> None:
    """Give FreeSurfer's names to the values that `scheme` maps to FreeSurfer's."""
    rows = [{"index": str(value), "name": _LABEL_NAMES[scheme[value]]} for value in sorted(scheme)]
    write_rows(root / "dseg.tsv", rows)
