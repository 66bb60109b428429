import os
import re
from pathlib import Path

import pytest

# The tests run in two processes, which inherit this. More BLAS threads would only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


def is_quick(item):
    marker = item.get_closest_marker("slow")
    return not marker or ("keep" in marker.kwargs and re.search(marker.kwargs["keep"], item.callspec.id))


def pytest_collection_modifyitems(config, items):
    if not config.getoption("slow"):
        config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
        items[:] = filter(is_quick, items)


@pytest.fixture(scope="session")
def data_folder():
    """The benchmark data. Tests that ask for it are skipped in a bare clone."""
    folder = os.environ.get("UNSHIFT_DATA")
    if not folder:
        pytest.skip("set UNSHIFT_DATA to run the tests on real data")
    return Path(folder)
