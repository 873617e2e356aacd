"""The sections of provenance that only a study has."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from bids_lesionsim.inputs.digests import ATLASES
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.workflow.provenance import Provenance

SETTINGS = "settings"
SIMULATION_TOOLS = "simulation tools"


def sham_section(host: str) -> str:
    return f"sham source of {host}"


def of_simulation(settings: Settings, versions: Mapping[str, str], threads: int) -> Provenance:
    outside = {settings.registration, settings.tissue, settings.brain_mask} != {"builtin"}
    return {
        SETTINGS: {name: json.dumps(value) for name, value in asdict(settings).items()},
        SIMULATION_TOOLS: {**versions, **({"threads": str(threads)} if outside else {})},
    }


def study_wide(provenance: Provenance) -> Provenance:
    """The sections that must agree between folders for their hosts to be pooled."""
    return {
        section: values
        for section, values in provenance.items()
        if section in (SETTINGS, SIMULATION_TOOLS, ATLASES)
        or section.startswith(("method ", "remedy ", "donor "))
    }
