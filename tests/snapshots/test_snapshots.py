import pytest

from tests.snapshots.files import ROOT, stale, wanted

pytestmark = pytest.mark.e2e


def test_the_snapshots_and_the_readmes_picture_are_current():
    outdated = [str(path.relative_to(ROOT)) for path in stale(wanted())]
    assert outdated == [], "Run `python -m tests.snapshots`, and commit what it changes."
