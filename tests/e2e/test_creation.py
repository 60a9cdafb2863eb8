"""Creations that fail."""

import pytest
import yaml

from tests.e2e.lifecycle import APP, STACK, deploy, reports

pytestmark = pytest.mark.e2e


def test_a_taken_name_a_failed_boot_and_the_retry(aws, tmp_path):
    aws.deploy("Base", app=APP, context={"settings": "{}"})
    (subnet,) = (id for name, id in aws.resources("Base", "AWS::EC2::Subnet").items() if "Private" in name)
    queue = {"Name": "q", "Networking": {"SubnetIds": [subnet]}}
    queue["ComputeResources"] = [{"Name": "c", "InstanceType": "c6i.xlarge"}]
    config = {
        "Image": {"Os": "ubuntu2204"},
        "HeadNode": {"InstanceType": "m6i.xlarge", "Networking": {"SubnetId": subnet}},
        "Scheduling": {"Scheduler": "slurm", "SlurmQueues": [queue]},
    }
    (tmp_path / "theirs.yaml").write_text(yaml.safe_dump(config))
    aws.pcluster("create-cluster", "--cluster-name", "theirs", "--cluster-configuration", tmp_path / "theirs.yaml")
    assert aws.wait_for_stack("theirs") == "CREATE_COMPLETE"

    assert "The name theirs is taken" in deploy(aws, cluster_name="theirs")
    assert [request["RequestType"] for request in aws.custom_resource_requests()] == ["Create", "Delete"]
    assert (aws.status(STACK), aws.status("theirs")) == ("ROLLBACK_COMPLETE", "CREATE_COMPLETE")
    assert "is taken" in reports(aws, "theirs")

    aws.fail_next_boot("Cluster has been set to PROTECTED mode due to failures detected in static node provisioning")
    reason = deploy(aws, "--no-rollback")
    assert "PROTECTED mode" in reason
    failed = aws.stack("alpha")
    (log_group,) = (p["ParameterValue"] for p in failed["Parameters"] if p["ParameterKey"] == "ClusterCWLogGroup")
    assert log_group in reason
    assert failed["StackStatus"] == "CREATE_FAILED"

    # The harder order: the failed resource's Delete comes after the retry has made its namesake.
    aws.set_cloudformation_behaviour(retry_deletes_first=False)
    assert deploy(aws, "--no-rollback") is None
    assert aws.status("alpha") == "CREATE_COMPLETE"
    assert aws.stack("alpha")["StackId"] != failed["StackId"]
    assert aws.client("logs").describe_log_groups(logGroupNamePrefix=log_group)["logGroups"]
    assert aws.denied_calls() == []
