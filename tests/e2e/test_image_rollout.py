"""Images from their build to their deletion, with the real cdk and pcluster, and IAM enforced."""

import json

import pytest

from constructs_lib.handlers.image_tags import IN_USE_TAG
from tests.rig import toolchain

pytestmark = pytest.mark.e2e

APP = toolchain.ROOT / "tests" / "image" / "rollout_app.py"
CLUSTER = "rollout"


def launch_templates(aws):
    """What pcluster's own stack launches, by queue."""
    stacks = [CLUSTER, *aws.resources(CLUSTER, "AWS::CloudFormation::Stack").values()]
    launches = [
        resource["Properties"]["LaunchTemplateData"]
        for stack in stacks
        for resource in aws.template(stack)["Resources"].values()
        if resource["Type"] == "AWS::EC2::LaunchTemplate"
    ]
    return {
        tag["Value"]: data
        for data in launches
        for each in data.get("TagSpecifications", [])
        for tag in each["Tags"]
        if tag["Key"] == "parallelcluster:queue-name"
    }


def queue_images(aws):
    return {queue: data["ImageId"] for queue, data in launch_templates(aws).items()}


def head_node(aws):
    found = aws.client("ec2").describe_instances(InstanceIds=[aws.resources(CLUSTER)["HeadNode"]])
    (instance,) = found["Reservations"][0]["Instances"]
    return instance["InstanceId"], instance["ImageId"]


def tags_of(aws, ami):
    (image,) = aws.client("ec2").describe_images(ImageIds=[ami])["Images"]
    return {tag["Key"]: tag["Value"] for tag in image["Tags"]}


def resource(aws, resource_type):
    (found,) = (id for name, id in aws.resources("Images", resource_type).items() if name.startswith("Open"))
    return found


def build_candidate(aws):
    return aws.control("run_pipeline", pipeline_arn=resource(aws, "AWS::ImageBuilder::ImagePipeline"))


def sweep(aws):
    """Do what the daily rule does."""
    rule = resource(aws, "AWS::Events::Rule").rpartition("/")[2]
    (target,) = aws.client("events").list_targets_by_rule(Rule=rule)["Targets"]
    answer = aws.client("lambda").invoke(FunctionName=target["Arn"], Payload=target["Input"])
    assert json.load(answer["Payload"]) is None


def test_an_edit_and_a_pinned_candidate_each_reach_the_queues_in_one_deploy(aws):
    before = aws.inventory()
    aws.deploy(app=APP)
    first, head = queue_images(aws), head_node(aws)
    assert first["a10"] == first["t4"] and head[1] not in first.values()
    assert [tags_of(aws, first[queue])["pcluster-cdk:driver"] for queue in ("a10", "v100")] == ["open", "proprietary"]
    assert tags_of(aws, first["a10"]).items() >= {"Team": "ml", IN_USE_TAG: "true"}.items()
    root = launch_templates(aws)["a10"]["BlockDeviceMappings"][-1]["Ebs"]
    assert (root["Throughput"], root["Iops"]) == (125, 3000)

    newer_parent = aws.control("publish_dlami", os="ubuntu2204", release="20261006")
    aws.set_jobs(CLUSTER, running=1)
    edited = {"package": "jq"}
    aws.deploy(app=APP, context=edited)
    second = queue_images(aws)
    assert second["a10"] == second["t4"] != first["a10"] and second["v100"] == first["v100"]
    assert aws.control("parent_of", ami=second["a10"]) == aws.control("parent_of", ami=first["a10"]) != newer_parent
    assert (head_node(aws), aws.fleet_history(CLUSTER), aws.killed_jobs(CLUSTER)) == (head, ["RUNNING"], [])
    assert aws.cluster_config(CLUSTER)["Scheduling"]["SlurmSettings"]["QueueUpdateStrategy"] == "DRAIN"

    pinned, old, newest = (build_candidate(aws) for _ in range(3))
    assert aws.control("parent_of", ami=pinned) == newer_parent
    published = aws.client("ssm").get_parameters_by_path(Path="/imagebuilder", Recursive=True)["Parameters"]
    assert [parameter["Value"] for parameter in published] == [newest]
    history = [len(aws.events(stack)) for stack in ("Images", "Cluster", CLUSTER)]
    assert aws.deploy(app=APP, context=edited).output.count("(no changes)") == 3
    assert [len(aws.events(stack)) for stack in ("Images", "Cluster", CLUSTER)] == history

    aws.deploy(app=APP, context={**edited, "pin": pinned})
    assert queue_images(aws) == {"a10": pinned, "t4": pinned, "v100": first["v100"]} and head_node(aws) == head
    used = {*first.values(), second["a10"], pinned}
    assert aws.inventory()["images"] == {*used, old, newest}
    sweep(aws)
    assert aws.inventory()["images"] == {*used, newest}

    # A deleted cluster releases its AMIs, but another cluster still claims this one.
    claim = {"Key": f"{IN_USE_TAG}:another-cluster", "Value": "true"}
    aws.client("ec2").create_tags(Resources=[pinned], Tags=[claim])
    aws.set_jobs(CLUSTER)
    aws.destroy(app=APP)
    left = {kind: ids - before.get(kind, set()) for kind, ids in aws.inventory().items()}
    # The record of the candidate in use, and the bucket that pcluster shares among an account's clusters.
    assert [len(left.pop(kind)) for kind in ("image_builder", "buckets")] == [1, 1]
    assert {kind: ids for kind, ids in left.items() if ids} == {"images": {pinned}}
    assert aws.denied_calls() == []


def test_a_failed_build_keeps_its_logs_and_the_last_good_image(aws):
    def deploy(**context):
        return aws.deploy(app=APP, context={"images_only": True, **context}, check=False)

    def build_logs():
        return [name for name in aws.inventory()["log_groups"] if name.startswith("/aws/imagebuilder/")]

    before = aws.inventory()
    aws.control("fail_next_build", reason="The efa module does not load")
    assert "The efa module does not load" in deploy().output
    assert len(build_logs()) == 1 and "images" not in aws.inventory()

    assert deploy().ok
    (good,) = aws.inventory()["images"]
    held = aws.control("parent_of", ami=good)
    aws.control("publish_dlami", os="ubuntu2204", release="20261006")
    aws.control("fail_next_build", reason="No Lustre client")
    assert "No Lustre client" in deploy(release="20261006").output
    assert aws.status("Images") == "UPDATE_ROLLBACK_COMPLETE"
    (failed,) = aws.inventory()["images"] - {good}
    assert "parallelcluster:build_status" not in tags_of(aws, failed)

    assert deploy(package="jq").ok
    (rebuilt,) = aws.inventory()["images"] - {good, failed}
    assert aws.control("parent_of", ami=rebuilt) == held

    aws.destroy(app=APP, context={"images_only": True})
    assert aws.inventory() == before and aws.denied_calls() == []
