"""The BIDS App's Boutiques descriptor, made from its parser.

python -m bids_lesionsim.cli.boutiques > boutiques/descriptor.json
"""

import argparse
import json
from pathlib import Path
from typing import Any

from bids_lesionsim.cli.app import build_parser
from bids_lesionsim.cli.options import number_or_none
from bids_lesionsim.cli.shell import positive
from bids_lesionsim.inputs.selection import DonorFolder
from bids_lesionsim.version import __version__

# The names of the BIDS execution specification.
_IDS = {
    "bids_dir": "InputDataset",
    "output_dir": "OutputLocation",
    "analysis_level": "AnalysisLevel",
    "participant_label": "SubjectLabel",
    "session_label": "SessionLabel",
    "help": "Help",
    "version": "ToolVersion",
}
# To Boutiques, a File is an input that exists already.
_MADE_BY_THE_APP = ("output_dir", "work_dir")


def descriptor() -> dict[str, Any]:
    parser = build_parser()
    # Positional arguments first: a list of values would swallow them.
    actions = sorted(parser._actions, key=lambda action: bool(action.option_strings))
    inputs = [_input(action) for action in actions]
    return {
        "name": parser.prog,
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join([parser.prog, *(entry["value-key"] for entry in inputs)]),
        "container-image": {
            "type": "docker",
            "image": f"bids/lesionsim:{__version__}",
        },
        "inputs": inputs,
        "output-files": [
            {"id": "Study", "name": "The output folder", "path-template": "[OutputLocation]"}
        ],
    }


def _input(action: argparse.Action) -> dict[str, Any]:
    name = _IDS.get(action.dest, action.dest.title().replace("_", ""))
    entry: dict[str, Any] = {
        "id": name,
        "name": action.dest.replace("_", " "),
        "description": action.help,
        "value-key": f"[{name}]",
        **_type(action),
    }
    if action.option_strings:
        flag = next(flag for flag in action.option_strings if flag.startswith("--"))
        entry |= {"optional": True, "command-line-flag": flag}
    if action.nargs == "+":
        entry["list"] = True
    if action.choices:
        entry["value-choices"] = list(action.choices)
    return entry


def _type(action: argparse.Action) -> dict[str, Any]:
    if action.nargs == 0:
        return {"type": "Flag"}
    if action.type in (int, positive, float, number_or_none):
        return {"type": "Number", "integer": action.type in (int, positive)}
    is_file = action.type in (Path, DonorFolder.parse) and action.dest not in _MADE_BY_THE_APP
    return {"type": "File" if is_file else "String"}


if __name__ == "__main__":
    print(json.dumps(descriptor(), indent=2))
