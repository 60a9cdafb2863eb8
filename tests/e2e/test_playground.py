"""The Playground stage with the real cdk and pcluster, and IAM enforced."""

import shlex

import pytest

pytestmark = pytest.mark.e2e

CLUSTER = "playground"


def read(aws, url):
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return aws.client("s3").get_object(Bucket=bucket, Key=key)["Body"].read().decode()


def last_script_urls(aws):
    """Where the head node, by its list, and each queue, by its own action, find the script that they run last."""
    config = aws.cluster_config(CLUSTER)
    (list_url,) = config["HeadNode"]["CustomActions"]["OnNodeConfigured"]["Args"]
    queues = config["Scheduling"]["SlurmQueues"]
    calls = [queue["CustomActions"]["OnNodeConfigured"]["Sequence"][-1]["Args"] for queue in queues]
    return [call[-1] for call in (shlex.split(read(aws, list_url).splitlines()[-1]), *calls)]


def identity(aws):
    return aws.stack(CLUSTER)["StackId"], aws.resources(CLUSTER)["HeadNode"]


def test_an_edited_script_updates_the_cluster_in_place_and_a_destroy_keeps_the_data(aws, tmp_path):
    script = tmp_path / "setup.sh"
    old, new = "#!/bin/sh\necho one\n", "#!/bin/sh\necho two\n"
    script.write_text(old)
    aws.deploy("Playground/*", context={"script": str(script)})

    assert aws.status(CLUSTER) == "CREATE_COMPLETE"
    before, old_urls = identity(aws), last_script_urls(aws)
    assert [read(aws, url) for url in old_urls] == [old] * 5
    (file_system,) = aws.resources("Playground-Data", "AWS::EFS::FileSystem").values()
    assert aws.cluster_config(CLUSTER)["SharedStorage"][0]["EfsSettings"]["FileSystemId"] == file_system

    script.write_text(new)
    aws.deploy("Playground/Cluster", "--exclusively", context={"script": str(script)})

    assert (aws.status(CLUSTER), identity(aws)) == ("UPDATE_COMPLETE", before)
    assert [read(aws, url) for url in last_script_urls(aws)] == [new] * 5
    assert [read(aws, url) for url in old_urls] == [old] * 5, "a node that is still booting needs the old one"
    assert set(aws.fleet_history(CLUSTER)) == {"RUNNING"}
    assert aws.denied_calls() == []

    aws.destroy("Playground/*")

    assert aws.stack(CLUSTER) is None
    assert [each["FileSystemId"] for each in aws.client("efs").describe_file_systems()["FileSystems"]] == [file_system]
