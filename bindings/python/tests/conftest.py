import pytest


@pytest.fixture(params=["cpu", "gpu"])
def backend(request: pytest.FixtureRequest) -> str:
    """Each back end in turn. With no adapter, the tests of the second fail."""
    return str(request.param)
