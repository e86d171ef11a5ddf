import signal
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C and their children need it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of third-party runs, qrels and traces, which the repository may not hold."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs third-party data in ../shared/data")
    return SHARED_DATA
