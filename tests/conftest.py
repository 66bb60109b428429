import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    """The benchmark data. Tests that ask for it are skipped in a bare clone."""
    folder = os.environ.get("UNSHIFT_DATA")
    if not folder:
        pytest.skip("set UNSHIFT_DATA to run the tests on real data")
    return Path(folder)
