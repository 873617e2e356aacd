"""Reads a user's segmenter from a TOML file; docs/segmenters.md describes the format."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePath
from string import Formatter
from typing import Any

from bids_lesionsim import store
from bids_lesionsim.anatomy.schemes import SCHEME_NAMES, SCHEMES, scheme_from_names
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, values_of
from bids_lesionsim.errors import InputError, MissingInputError
from bids_lesionsim.external import ask_version, require
from bids_lesionsim.imaging.volume import LARGEST_LABEL
from bids_lesionsim.segmenters.command import PLACEHOLDERS, CommandSegmenter
from bids_lesionsim.segmenters.freesurfer import find_licence

_REQUIRED = ("name", "command", "output", "labels")
_OPTIONAL = ("version", "environment", "mask_arguments")
_PLACEHOLDERS = (*PLACEHOLDERS, "here", "fs_license")


def read_definition(path: Path, fs_license_file: Path | None = None) -> CommandSegmenter:
    try:
        return _segmenter(tomllib.loads(path.read_text("utf-8-sig")), path, fs_license_file)
    except OSError as error:
        raise MissingInputError(f"{path} cannot be read: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from error


def _segmenter(table: dict[str, Any], path: Path, fs_license_file: Path | None) -> CommandSegmenter:
    if unknown := [key for key in table if key not in _REQUIRED + _OPTIONAL]:
        raise ValueError(f"`{unknown[0]}` is none of the keys {', '.join(_REQUIRED + _OPTIONAL)}")
    if absent := [key for key in _REQUIRED if key not in table]:
        raise ValueError(f"it lacks {', '.join(absent)}, which must come before any [section]")
    name = table["name"]
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z0-9]+", name) or name == "none":
        raise ValueError("`name` must be letters and digits, in quotes, and not `none`")
    command = _words("command", table["command"])
    environment = table.get("environment", {})
    if not isinstance(environment, dict):
        raise ValueError("`environment` must be a table of variables")
    environment = {key: _word("environment", value) for key, value in environment.items()}

    used = _placeholders([*command, *environment.values()], _PLACEHOLDERS)
    mask_arguments = _mask_arguments(table.get("mask_arguments", []))
    used |= _placeholders(mask_arguments, (*_PLACEHOLDERS, "lesion_mask"))
    if used.isdisjoint({"input", "folder"}):
        raise ValueError("`command` never gets the image: put {input} in it")
    version = table.get("version", "not given")
    if isinstance(version, list):
        version = _words("version", version)
        _placeholders([command[0], *version], ["here"])
    elif isinstance(version, str):
        _placeholders([command[0]], ["here"])
    else:
        raise ValueError('`version` must be text in quotes, or a command such as ["tool", "-V"]')
    constants = {"here": str(path.absolute().parent)}
    if "fs_license" in used:
        constants["fs_license"] = str(find_licence(fs_license_file))
    return CommandSegmenter(
        name=name,
        command=command,
        output=_output(table["output"]),
        scheme=_scheme(table["labels"]),
        environment=environment,
        constants=constants,
        mask_arguments=mask_arguments,
        installed=partial(
            _installed, name, [*command, *mask_arguments, *environment.values()], version, path
        ),
    )


def _word(key: str, value: object) -> str:
    if type(value) not in (str, int, float):
        raise ValueError(f"`{key}` holds {value!r}, where text in quotes is needed")
    return str(value)


def _words(key: str, value: object) -> list[str]:
    if not isinstance(value, list) or not value:
        raise ValueError(f'`{key}` must be a list such as ["tool", "{{input}}"]: no shell reads it')
    program, *arguments = (_word(key, word) for word in value)
    # The command runs in another folder, so a relative program starts from the definition's.
    if "/" in program and not program.startswith(("/", "{", "~")):
        program = f"{{here}}/{program}"
    return [str(Path(program).expanduser()), *arguments]


def _mask_arguments(value: object) -> list[str]:
    words = [_word("mask_arguments", word) for word in value] if isinstance(value, list) else [""]
    if words and not any("{lesion_mask}" in word for word in words):
        raise ValueError('`mask_arguments` must be a list such as ["--mask", "{lesion_mask}"]')
    return words


def _placeholders(words: Sequence[str], allowed: Sequence[str]) -> set[str]:
    used = set()
    for word in words:
        try:
            fields = [field for _, *field in Formatter().parse(word) if field[0] is not None]
            sound = all(name in allowed and not any(formats) for name, *formats in fields)
        except ValueError:
            sound = False
        if not sound:
            choices = ", ".join(f"{{{name}}}" for name in allowed)
            raise ValueError(f"{word!r} may hold only {choices}; write {{{{ or }}}} for a brace")
        used |= {str(name) for name, *_ in fields}
    return used


def _output(value: object) -> str:
    output = _word("output", value).removeprefix("{folder}/")
    inside = not (PurePath(output).is_absolute() or ".." in PurePath(output).parts or "{" in output)
    if not inside or not output.endswith((".nii", ".nii.gz", ".mgz")):
        raise ValueError("`output` must be a .nii, .nii.gz or .mgz file's path within {folder}")
    return output


def _scheme(labels: object) -> Mapping[int, int]:
    if isinstance(labels, str) and labels.lower() in SCHEME_NAMES:
        return SCHEMES[SCHEME_NAMES[labels.lower()]]
    if not isinstance(labels, dict) or not labels:
        raise ValueError(
            f"`labels` must be one of {', '.join(SCHEMES)}, or a table such as Left-Thalamus = 10"
        )
    scheme: dict[int, int] = {}
    for name, values in labels.items():
        ours = scheme_from_names([(1, name)]).get(1, 0)
        if ours not in values_of(ALL_STRUCTURES):
            names = ", ".join(structure.name for structure in ALL_STRUCTURES)
            raise ValueError(f"`{name}` in [labels] is none of {names}")
        for value in values if isinstance(values, list) and values else [values]:
            if type(value) is not int or not 0 < value <= LARGEST_LABEL:
                raise ValueError(f"`{name}` needs whole numbers from 1 to {LARGEST_LABEL}")
            if scheme.setdefault(value, ours) != ours:
                raise ValueError(f"the label value {value} is given to two structures")
    return scheme


def _installed(
    name: str, words: Sequence[str], version: str | Sequence[str], path: Path
) -> dict[str, str]:
    """The tool's version, and a digest of each script or model that lies beside the definition."""
    here = path.absolute().parent
    how_to_get = f"Install it, or correct the command in {path}."
    require(words[0].format(here=here), how_to_get)
    if not isinstance(version, str):
        version = ask_version([word.format(here=here) for word in version], how_to_get)
    files = (file for word in words for file in _files_named(word, here))
    return {name: version} | {
        f"{name} {file.relative_to(here)}": store.file_fingerprint(file) for file in files
    }


def _files_named(word: str, here: Path) -> Iterator[Path]:
    """Those that a word names from `{here}`, as `--weights={here}/model.bin` or a folder does."""
    for rest in word.split("{here}/")[1:]:
        whole, first = here / rest, here / re.split(r"""[\s:;,'"]""", rest)[0]
        path = whole if os.path.exists(whole) else first  # noqa: PTH110 - too long a name is absent
        if path.is_file():
            yield path
        elif path.is_dir() and path != here:
            for file in sorted(path.rglob("*")):
                hidden = any(
                    part.startswith((".", "__")) for part in file.relative_to(path).parts[:-1]
                )
                if file.is_file() and not hidden:
                    yield file
