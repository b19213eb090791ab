import pkgutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import fixtures

pytest_plugins = [f"{fixtures.__name__}.{module.name}" for module in pkgutil.iter_modules(fixtures.__path__)]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Public captures with their right answers, which lie beside the checkout where a developer has them."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "captures").is_dir():
        pytest.skip("no folder of public captures beside the checkout")
    return folder
