import os
import warnings
from contextlib import ExitStack

import pytest

from flowcube_p4.build import Builder
from flowcube_p4.settings import P4Settings
from tests.p4.rig import Rig
from tests.support.bmv2 import what_is_missing


@pytest.fixture(scope="session")
def toolchain():
    if missing := what_is_missing():
        message = f"THE P4 CODE WAS NOT RUN ON A SWITCH. Missing: {missing}"
        if os.environ.get("FLOWCUBE_REQUIRE_P4") == "1":
            pytest.fail(message)
        warnings.warn(message, stacklevel=1)
        pytest.skip(message)


@pytest.fixture(scope="session")
def builder(toolchain, tmp_path_factory):
    """Shared, so that each program is compiled once."""
    return Builder(tmp_path_factory.mktemp("programs"), P4Settings())


@pytest.fixture
def cleanup(toolchain):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def rig(cleanup, builder, tmp_path):
    return Rig(cleanup, builder, tmp_path)
