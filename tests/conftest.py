import os
import re

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from bids_lesionsim.open_data.demo_datasets import make_demo_datasets
from tests.support import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if marker := item.get_closest_marker("real_scans"):
        if not SHARED.is_dir():
            pytest.skip("needs the real scans: set LESIONSIM_TEST_DATA")
        if absent := [name for name in marker.args if not (SHARED / name).exists()]:
            pytest.skip(f"needs {absent[0]}, which `fetch` does not give")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With LESIONSIM_MAY_SKIP set, a skip whose reason does not match it is a failure."""
    report = yield
    allowed = os.environ.get("LESIONSIM_MAY_SKIP")
    if allowed and report.skipped and not re.search(allowed, report.longrepr[2]):
        report.outcome, report.longrepr = "failed", f"may not be skipped: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True, scope="session")
def one_thread_for_linear_algebra():
    """As the commands have. Idle BLAS threads spin, and take the other test processes' cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True, scope="session")
def own_user_folders(tmp_path_factory):
    """Tests neither read the user's fetched atlases nor write to the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LESIONSIM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.delenv("LESIONSIM_ATLAS_DIR", raising=False)
        yield


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    """Two hosts, three atlases and two donors at 2 mm. Copy them before changing anything."""
    folder = tmp_path_factory.mktemp("données brutes")
    return make_demo_datasets(folder, n_hosts=2, n_atlases=3, n_donors=2, spacing_mm=2)
