import pytest
from aws_cdk import App

from stacks.playground import Playground
from tests.synth import template_of


@pytest.mark.parametrize(("context", "kept"), [({}, ["AWS::EFS::FileSystem"]), ({"destroy_data": "true"}, [])])
def test_a_destroy_leaves_what_its_page_says(context, kept):
    data = Playground(App(context=context), "Playground").node.find_child("Data")
    resources = template_of(data)["Resources"].values()
    assert [each["Type"] for each in resources if each.get("DeletionPolicy", "Delete") != "Delete"] == kept
