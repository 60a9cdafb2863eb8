import pytest

from tests.rig.local_aws import LocalAws


@pytest.fixture(scope="module")
def account():
    with LocalAws() as aws:
        yield aws


@pytest.fixture
def name(request):
    """A stack name of the test's own."""
    return "".join(character if character.isalnum() else "-" for character in request.node.name)[:100]
