import pytest


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    from tests.devices.models import export_both

    return export_both(tmp_path_factory.mktemp("models"))
