import os
import warnings
from contextlib import ExitStack, contextmanager, nullcontext

import pytest

from tests.deploy import stand_ins
from tests.deploy.engine import Project, start_engine, what_is_missing
from tests.support import bmv2


def skip_loudly(why):
    warnings.warn(message := f"DOCKER COMPOSE WAS NOT RUN. {why}", stacklevel=1)
    pytest.skip(message)


@pytest.fixture(scope="package")
def deploy(tmp_path_factory):
    """Opens a project, given files beside docker-compose.yml. Meanwhile this thread is on the engine's network."""
    images = os.environ.get("FLOWCUBE_TEST_IMAGES")
    with ExitStack() as cleanup:
        if images == "official":
            program, swaps, environment, network = ["docker", "compose"], [], {}, nullcontext
        elif images != "stand-ins":
            skip_loudly("It takes minutes, so only `make test-compose` does")
        elif missing := what_is_missing():
            skip_loudly(f"Missing: {missing}")
        else:
            namespace, host = start_engine(cleanup)
            program, swaps, network = ["docker-compose"], [stand_ins.IMAGES / "override.yml"], namespace.entered
            environment = {"DOCKER_HOST": host, "DOCKER_BUILDKIT": "0"}  # Debian 12 has no buildx.
            stand_ins.assemble(tmp_path_factory.mktemp("images"), os.environ | environment)

        @contextmanager
        def opened(*files):
            with network():
                project = Project(program, ["docker-compose.yml", *swaps, *files], environment)
                project.has_switch = images == "official" or not bmv2.what_is_missing()
                try:
                    yield project
                finally:
                    print(project("logs", "--tail", 30))
                    project("down", "--volumes", "--timeout", 1)

        yield opened
