from dataclasses import replace

import numpy as np
import pytest

from bids_lesionsim.analysis.effects import effects
from bids_lesionsim.analysis.metrics import COLUMNS
from bids_lesionsim.analysis.rows import ALL, Scores
from bids_lesionsim.analysis.summary import analyse
from bids_lesionsim.anatomy.structures import DEEP_GREY, VENTRICLES, Structure
from tests.analysis.made_up import made_up_results, with_structures

pytestmark = pytest.mark.filterwarnings("error")

STUDY = made_up_results(n_people=3, n_donors=3, methods=("fusion", "first"))


def biases(table):
    return table[table.measure == "volume_bias_pct"].set_index(["method", "structure"]).estimate


def test_a_sum_changes_as_its_members_volumes_added_up():
    rows = STUDY.metrics.query("method == 'first' and case.str.startswith('ms')")
    thalami = rows[rows.structure.str.endswith("Thalamus")].groupby(["host", "case"])
    after, change = thalami.volume_mm3.sum(), thalami.delta_volume_mm3.sum()
    found = biases(effects(Scores.of(STUDY)))["first"]
    assert found["Thalamus"] == pytest.approx((100 * change / (after - change)).mean())
    assert found[ALL] == pytest.approx(rows.delta_volume_pct.mean())


def test_a_structure_that_is_not_offered_is_no_failure_and_leaves_its_sums_unknown():
    metrics = STUDY.metrics.copy()
    lacking = (metrics.method == "first") & (metrics.structure == "Left-Amygdala")
    metrics.loc[lacking, list(COLUMNS)] = np.nan
    tables = analyse(replace(STUDY, metrics=metrics)).tables
    found = biases(tables["effects"])
    assert set(found[found.isna()].index) == {
        ("first", name) for name in ("Left-Amygdala", "Amygdala", "Deep-Grey")
    }
    assert tables["ranking"].n_failed.tolist() == [0, 0]
    assert tables["ranking"]["rank"].notna().all()


@pytest.mark.parametrize("papers", [(), DEEP_GREY[:2]])
def test_the_papers_tables_hold_only_the_papers_structures(papers):
    own = (*VENTRICLES, Structure("Thalamus", (1001, 2001), "mine"), *papers)
    tables = analyse(with_structures(STUDY, own)).tables
    assert set(tables["paper_correlations"].structure) == {each.name for each in papers}
    estimated = biases(tables["effects"])["first"].dropna()
    assert list(estimated.index) == [*(each.name for each in own), "Lateral-Ventricle", ALL]
