import pytest
from hypothesis import HealthCheck, settings

import evalue_codec as ev

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=["core", "schema"])
def codec(request):
    """`dumps` and `loads` on each engine."""
    assert ev.ENGINE == "core", "the compiled core is not built"
    return ev if request.param == "core" else ev.reference


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.ev"
