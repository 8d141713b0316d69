import os
from pathlib import Path

import pytest
from hypothesis import settings

# Or the order of the tests would decide how many CPU devices JAX starts with.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real maps and drivers, which is not part of the project."""
    folder = os.environ.get("JAXTEC_TEST_DATA")
    if not folder:
        pytest.skip("set JAXTEC_TEST_DATA to the folder of real maps and drivers")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXTEC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
