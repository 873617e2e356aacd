"""The sections of provenance that only a study has."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple

from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, Structure
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.inputs.digests import ATLASES
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.workflow.ledger import Ledger
from bids_lesionsim.workflow.provenance import Provenance

SETTINGS = "settings"
SIMULATION_TOOLS = "simulation tools"
ATROPHY_SECTION = "atrophy control"
STRUCTURES = "structures"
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


def of_structures(structures: Sequence[Structure]) -> Provenance:
    return {STRUCTURES: {each.name: json.dumps(astuple(each)[1:]) for each in structures}}


def of_kept_labels(structures: Sequence[Structure]) -> Provenance:
    """What a label file depends on. Those of format 1 hold the paper's 15, and do not say so."""
    return {} if tuple(structures) == PAPER_STRUCTURES else of_structures(structures)


def structures_in(provenance: Provenance) -> tuple[Structure, ...]:
    return tuple(
        Structure(name, tuple(values), *rest)
        for name, stored in provenance[STRUCTURES].items()
        for values, *rest in [json.loads(stored)]
    )


def study_ledger(out: OutputFolder) -> Ledger[OutputFolder]:
    """A folder of format 1 measures the paper's structures."""
    return Ledger(out, of_structures(PAPER_STRUCTURES))


def study_wide(provenance: Provenance) -> Provenance:
    """The sections that must agree between folders for their hosts to be pooled."""
    return {
        section: values
        for section, values in _with_bet_apart(provenance).items()
        if section in (SETTINGS, SIMULATION_TOOLS, BET, ATROPHY_SECTION, STRUCTURES, ATLASES)
        or section.startswith(("method ", "remedy ", "donor "))
    }
