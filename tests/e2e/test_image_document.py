"""pcluster's document as we fill it in, against what the real `pcluster build-image` sends to CloudFormation."""

import json

import pytest
import yaml

from tests.image.formats import check_component
from tests.image.pipelines import PROPRIETARY_ON_3_16, new_pipeline, properties
from tests.rig import toolchain
from tests.rig.account import REGION
from tests.synth import only, template_of

pytestmark = pytest.mark.e2e
PCLUSTER_VERSIONS = toolchain.PCLUSTER_VERSIONS

NO_DCV = {"dcv": {"install_enabled": False}}
# What a user of pcluster would write for each driver.
ATTRIBUTES = {"open": NO_DCV, "proprietary": {**NO_DCV, "nvidia": PROPRIETARY_ON_3_16}}
RENDER = """
import json, sys
sys.path.insert(0, sys.argv[1])
from handlers.image.document import render
print(render(version=sys.argv[2], region=sys.argv[3], url_suffix="amazonaws.com", attributes=json.loads(sys.argv[4])))
"""


def render(aws, installed, version, attributes):
    """The handler's own code, beside the real pcluster of the installed version."""
    library = toolchain.ROOT / "constructs_lib"
    command = [toolchain.pcluster_python(installed), "-W", "ignore", "-c", RENDER, library, version, REGION, attributes]
    return aws.run(command, check=False)


def fn_sub(text, values):
    """CloudFormation's Fn::Sub, written apart from the handler's."""
    first, *pieces = text.split("${")
    for piece in pieces:
        name, _, rest = piece.partition("}")
        first += "${" + piece[1:] if piece.startswith("!") else values[name] + rest
    return first


def pclusters_own_template(aws, version, driver):
    name = f"own-{driver}-{version.replace('.', '-')}"
    parent = aws.client("ec2").describe_images(Owners=["amazon"])["Images"][0]["ImageId"]
    config = {
        "Build": {"InstanceType": "g4dn.4xlarge", "ParentImage": parent},
        "DevSettings": {"Cookbook": {"ExtraChefAttributes": json.dumps({"cluster": ATTRIBUTES[driver]})}},
    }
    (aws.directory / name).write_text(json.dumps(config))
    aws.pcluster("build-image", "-i", name, "-c", aws.directory / name, "--suppress-validators", "ALL", version=version)
    return aws.template(name)


@pytest.mark.parametrize(
    ("version", "driver"),
    [*((version, "open") for version in PCLUSTER_VERSIONS), (toolchain.NEWEST_PCLUSTER, "proprietary")],
)
def test_our_document_equals_pclusters(shared_aws, version, driver):
    theirs = pclusters_own_template(shared_aws, version, driver)
    values = {name: parameter["Default"] for name, parameter in theirs["Parameters"].items()}
    values |= {"AWS::Region": REGION, "AWS::URLSuffix": "amazonaws.com"}
    expected = fn_sub(theirs["Resources"]["ParallelClusterComponent"]["Properties"]["Data"]["Fn::Sub"], values)

    ours = template_of(new_pipeline(pcluster_version=version, driver=driver))
    text = render(shared_aws, version, version, properties(ours, "ImagesProviderDocument")["Attributes"]).output

    assert yaml.safe_load(text) == yaml.safe_load(expected)
    check_component(yaml.safe_load(text))
    assert len(text) < 64_000
    their_directory = only(theirs, "AWS::ImageBuilder::ImageRecipe")["Properties"].get("WorkingDirectory", "/tmp")
    assert properties(ours, "ImagesRecipe")["WorkingDirectory"] == their_directory


def test_a_layer_of_another_version_is_refused(shared_aws):
    result = render(shared_aws, "3.15.1", "3.16.1", "{}")
    assert not result.ok and "The layer holds pcluster 3.15.1, and the pipeline builds for 3.16.1" in result.output
