import re
import signal

import pytest
from hypothesis import HealthCheck, settings

import evalue_codec as ev
from tests.support.channels import tls  # noqa: F401 - a fixture
from tests.support.command import evalue  # noqa: F401 - a fixture

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fresh", settings.get_profile("seeded"), derandomize=False, max_examples=1000)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would each process that a test starts and interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_ignore_collect(collection_path, config):
    """With `-m "not torch"`, a file that imports torch at its top is left out whole."""
    if "not torch" in config.option.markexpr and collection_path.match("test_*.py"):
        return (
            bool(
                re.search(
                    r"^(import|from) (torch|transformers)", collection_path.read_text("utf-8"), re.MULTILINE
                )
            )
            or None
        )
    return None


def pytest_itemcollected(item):
    """A test also needs torch if its name or its parameters mention it, a .pt file or what is built on it."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    frameworks = [options.get("framework") for options in parameters if type(options) is dict]
    if re.search(r"torch|\.pt\b|StreamingDataset", item.name) or "torch" in frameworks:
        item.add_marker("torch")
    for marker in item.iter_markers("core"):
        assert marker.kwargs.get("reason"), f"{item.nodeid} must say why it needs the core"


@pytest.fixture(params=[pytest.param("core", marks=pytest.mark.core(reason="it is the core")), "schema"])
def codec(request):
    """`dumps` and `loads` on each engine."""
    assert request.param == "schema" or ev.ENGINE == "core", "the compiled core is not built"
    return ev if request.param == "core" else ev.reference


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.ev"
