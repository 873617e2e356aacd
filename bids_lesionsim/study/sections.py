"""The sections of provenance that only a study has."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from bids_lesionsim.inputs.digests import ATLASES
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.workflow.provenance import Provenance

SETTINGS = "settings"
SIMULATION_TOOLS = "simulation tools"
# Only scans with a skull depend on BET. Release 0.2.0 listed it among the simulation tools.
BET = "bet"


def sham_section(host: str) -> str:
    return f"sham source of {host}"


def of_simulation(settings: Settings, versions: Mapping[str, str], threads: int) -> Provenance:
    outside = {settings.registration, settings.tissue, settings.brain_mask} != {"builtin"}
    return {
        SETTINGS: {name: json.dumps(value) for name, value in asdict(settings).items()},
        SIMULATION_TOOLS: {**versions, **({"threads": str(threads)} if outside else {})},
    }


def _with_bet_apart(provenance: Provenance) -> Provenance:
    """The same provenance, with BET in a section of its own whichever release recorded it."""
    tools = dict(provenance.get(SIMULATION_TOOLS, {}))
    if version := tools.pop(BET, None):
        return {**provenance, SIMULATION_TOOLS: tools, BET: {BET: version}}
    return provenance


def study_wide(provenance: Provenance) -> Provenance:
    """The sections that must agree between folders for their hosts to be pooled."""
    return {
        section: values
        for section, values in _with_bet_apart(provenance).items()
        if section in (SETTINGS, SIMULATION_TOOLS, BET, ATLASES)
        or section.startswith(("method ", "remedy ", "donor "))
    }
