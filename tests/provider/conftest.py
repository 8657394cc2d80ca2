import pytest


@pytest.fixture(autouse=True)
def _needs_the_provider(provider_library):
    pass
