from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real data kept beside the checkout. Tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no reference data beside the checkout")
    return folder


@pytest.fixture(autouse=True)
def own_operators_stay_in_their_test():
    from cgplex.endpoints import ENDPOINTS
    from cgplex.operators import OPERATORS

    before = [(known, set(known)) for known in (OPERATORS, ENDPOINTS)]
    yield
    for known, names in before:
        for name in known.keys() - names:
            if not known[name].built_in:
                del known[name]
