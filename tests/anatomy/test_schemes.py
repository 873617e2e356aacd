import pytest

from bids_lesionsim.anatomy.schemes import SCHEMES, scheme_from_names, scheme_named_in
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES, PAPER_VALUES
from bids_lesionsim.inputs.label_tables import read_scheme
from tests.support import SHARED, needs_real_scans


@pytest.mark.parametrize("name", SCHEMES)
def test_each_scheme_has_every_structure(name):
    assert set(PAPER_VALUES) <= set(SCHEMES[name].values())


def test_schemes_merge_what_they_split():
    assert [SCHEMES["freesurfer"][value] for value in (9, 10, 48, 49)] == [10, 10, 49, 49]
    assert [SCHEMES["cerebra"][value] for value in (62, 11, 91, 40)] == [16, 16, 10, 49]


def test_our_own_names_give_our_own_values():
    scheme = scheme_from_names((s.value, s.name) for s in PAPER_STRUCTURES)
    assert scheme == {value: value for value in PAPER_VALUES}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Left-Thalamus-Proper*", 10),
        ("RIGHT THALAMUS PROPER", 49),
        ("Caudate nucleus (right)", 50),
        ("LeftGlobusPallidus", 13),
        ("R_Hipp", 53),
        ("nucleus_accumbens_L", 26),
        ("L Brainstem", 16),
        ("Right Inf Lat Vent", 44),
        ("Thalamus", None),
        ("Left Amygdala Anterior", None),
        ("ctx-lh-parahippocampal", None),
        ("Left Cerebellum White Matter", None),
    ],
)
def test_names_as_tables_spell_them(name, value):
    assert scheme_from_names([(1, name)]).get(1) == value


def test_a_scheme_is_recognised_by_a_whole_word():
    assert scheme_named_in("derivatives/IBSR/") == SCHEMES["freesurfer"]
    assert scheme_named_in("cerebral") is None
    assert scheme_named_in("cma to cerebra") is None


@needs_real_scans
def test_the_miccai_table_gives_the_neuromorphometrics_scheme():
    table = SHARED / "atlases" / "derivatives" / "manual" / "dseg.tsv"
    assert read_scheme(table) == SCHEMES["neuromorphometrics"]
