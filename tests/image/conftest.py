import pytest

from tests.image.pipelines import new_pipeline
from tests.image.throwaway_root import Root, copy_tools
from tests.synth import template_of


@pytest.fixture(scope="session")
def default_pipeline():
    return new_pipeline()


@pytest.fixture(scope="session")
def default_template(default_pipeline):
    return template_of(default_pipeline)


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    return copy_tools(tmp_path_factory.mktemp("tools"))


@pytest.fixture
def root(tools, tmp_path):
    return Root(tools, tmp_path / "root")
