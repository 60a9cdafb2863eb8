"""AWS's layer address gives the pcluster of that version, and only for the versions that a test asks for."""

import json

import pytest

from tests.rig.account import REGION
from tests.rig.helpers import apply, ref, resource, role_allowing
from tests.rig.local_aws import LocalAws
from tests.rig.toolchain import PCLUSTER_VERSIONS

pytestmark = pytest.mark.e2e

CODE = """
from pcluster.aws.aws_api import AWSApi
from pcluster.utils import get_installed_version

def handler(event, context):
    return get_installed_version(), len(AWSApi.instance().ec2.get_official_images())
"""


def function_on(version, role):
    key = f"parallelcluster/{version}/layers/aws-parallelcluster/lambda-layer.zip"
    code = {"Runtime": "python3.12", "Handler": "index.handler", "Code": {"ZipFile": CODE}, "Timeout": 60}
    return {
        "Layer": resource(
            "AWS::Lambda::LayerVersion", Content={"S3Bucket": f"{REGION}-aws-parallelcluster", "S3Key": key}
        ),
        "Function": resource("AWS::Lambda::Function", Role=role, Layers=[ref("Layer")], **code),
    }


def test_swapping_the_layer_under_a_warm_function_swaps_its_pcluster(name):
    with LocalAws(PCLUSTER_VERSIONS) as aws:
        role = role_allowing(aws, name, "ec2:DescribeImages")
        for version in PCLUSTER_VERSIONS:
            apply(aws, name, function_on(version, role))
            answer = aws.client("lambda").invoke(FunctionName=aws.resources(name)["Function"])
            assert json.load(answer["Payload"]) == [version, 6]


def test_a_layer_that_was_not_asked_for_does_not_exist(account, name):
    assert (
        apply(account, name, function_on(PCLUSTER_VERSIONS[0], role_allowing(account, name, "*")))
        == "ROLLBACK_COMPLETE"
    )
    assert "NoSuchKey" in account.failures(name)[0]
