import copy

import pytest

from constructs_lib.config.overrides import merge
from tests.config.documents import LIST_TOKEN, REMOVED, changed

CPU = "Scheduling.SlurmQueues.1"


def queues(*items):
    return {"Scheduling": {"SlurmQueues": list(items)}}


@pytest.mark.parametrize(
    ("overrides", "changes"),
    [
        ({"HeadNode": {"Ssh": {"KeyName": "ops"}}}, {"HeadNode.Ssh.KeyName": "ops"}),
        ({"HeadNode": {"Ssh": None, "Dcv": None}}, {"HeadNode.Ssh": REMOVED}),
        ({"Imds": {"ImdsSupport": "v2.0", "Other": None}}, {"Imds.ImdsSupport": "v2.0"}),
        (
            queues({"Name": "cpu", "ComputeResources": ({"Name": "small", "MaxCount": 5, "SpotPrice": None},)}),
            {f"{CPU}.ComputeResources.0.MaxCount": 5, f"{CPU}.ComputeResources.0.SpotPrice": REMOVED},
        ),
        (queues({"Name": "cpu", "Networking": {"SubnetIds": ["a"]}}), {f"{CPU}.Networking.SubnetIds": ["a"]}),
        (
            {"Tags": [{"Key": "new", "Value": "1"}, {"Key": "team", "Value": "ops"}]},
            {"Tags": [{"Key": "team", "Value": "ops"}, {"Key": "new", "Value": "1"}]},
        ),
        (
            {"HeadNode": {"Iam": {"S3Access": [{"BucketName": "b", "KeyName": key} for key in "xy"]}}},
            {
                "HeadNode.Iam.S3Access": [
                    {"BucketName": "scripts"},
                    *({"BucketName": "b", "KeyName": key} for key in "xy"),
                ]
            },
        ),
        ({"Tags": []}, {"Tags": []}),
        ({"Tags": LIST_TOKEN}, {"Tags": LIST_TOKEN}),
        ({"HeadNode": {"Ssh": {"Ref": "Ssh"}}}, {"HeadNode.Ssh": {"Ref": "Ssh"}}),
        ({"Image": "wrong"}, {"Image": "wrong"}),
    ],
)
def test_merge(overrides, changes):
    assert merge(changed(), overrides) == changed(changes)


def test_the_result_shares_nothing_with_its_inputs():
    document, overrides = changed(), queues({"Name": "new", "Networking": {"SubnetIds": ["a"]}})
    before = copy.deepcopy(overrides)
    for queue in merge(document, overrides)["Scheduling"]["SlurmQueues"]:
        queue["Networking"]["SubnetIds"].clear()
    assert (document, overrides) == (changed(), before)
