import numpy as np
import pytest

from bids_lesionsim.anatomy import fsl
from bids_lesionsim.errors import MissingInputError
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation import toolbox
from tests.simulation.phantoms import GRID, scan


@pytest.mark.parametrize("choice", [{"registration": "niftyreg"}, {"tissue": "fast"}])
def test_an_outside_program_is_needed_only_when_chosen(choice, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("FSLDIR", raising=False)
    assert toolbox.versions(Settings())["simulation"] == str(toolbox.ALGORITHM)
    with pytest.raises(MissingInputError):
        toolbox.versions(Settings(**choice))


def test_bet_is_kept_away_from_a_stripped_scan(monkeypatch):
    monkeypatch.setattr(fsl, "bet", lambda *_: "from BET")
    stripped, settings = scan(), Settings(brain_mask="bet")
    found = toolbox.brain_mask(stripped.images["T1w"], settings, None)
    assert np.array_equal(found.data, stripped.brain.data)

    grid = type(GRID)(GRID.shape, np.diag([6, 6, 6, 1.0]))
    head = Image(stripped.images["T1w"].data + 1, grid)
    assert toolbox.brain_mask(head, settings, None) == "from BET"
