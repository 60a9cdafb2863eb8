import pytest

from tests.generators.files import GENERATED

pytestmark = pytest.mark.e2e


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_is_not_stale(path):
    is_current = path.read_text(encoding="utf-8") == GENERATED[path]()
    assert is_current, f"Run: python -m tests.generators {path.name}"
