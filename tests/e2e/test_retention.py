"""A cluster that outlives its stack, and is adopted by another."""

import pytest

from constructs_lib.handlers.cluster.layout import STUB_KEY
from tests.e2e.lifecycle import APP, STACK, deploy, destroy, max_counts

pytestmark = pytest.mark.e2e


def config_file_of(aws, name):
    """What the link of `pcluster describe-cluster` leads to."""
    parameters = {p["ParameterKey"]: p["ParameterValue"] for p in aws.stack(name)["Parameters"]}
    key = f"{parameters['ArtifactS3RootDirectory']}/configs/cluster-config.yaml"
    return aws.client("s3").get_object(Bucket=parameters["ResourcesS3Bucket"], Key=key)["Body"].read().decode()


def test_a_kept_cluster_is_adopted_once_its_stack_is_gone(aws, tmp_path):
    assert deploy(aws, keep=True) is None
    (bucket,) = aws.resources(STACK, "AWS::S3::Bucket").values()
    policies = [arn for id, arn in aws.resources(STACK, "AWS::IAM::ManagedPolicy").items() if "Boot" in id]
    head_node, file = aws.resources("alpha")["HeadNode"], tmp_path / "alpha.yaml"
    file.write_text(config_file_of(aws, "alpha").replace("MaxCount: 4", "MaxCount: ${NODES}"))

    def heir(**context):
        context = {"stack": "Heir", "name": "alpha", "file": str(file), "nodes": 4, **context}
        return {"app": APP.with_name("adoption.py"), "context": context}

    assert not aws.deploy(**heir(), check=False).ok
    assert f"belongs to the stack {aws.stack(STACK)['StackId']}" in aws.failures("Heir")[0]

    assert destroy(aws, keep=True).ok
    assert (aws.stack(STACK), aws.status("alpha")) == (None, "CREATE_COMPLETE")
    assert aws.client("s3").head_object(Bucket=bucket, Key=STUB_KEY)
    assert [aws.client("iam").get_policy(PolicyArn=arn) for arn in policies]

    aws.deploy(**heir())
    assert "none" in aws.outputs("Heir").values()
    aws.deploy(**heir(nodes=6))
    assert (max_counts(aws)["spot"], aws.resources("alpha")["HeadNode"]) == (6, head_node)
    aws.destroy(**heir(nodes=6))
    assert (aws.stack("alpha"), aws.denied_calls()) == (None, [])
