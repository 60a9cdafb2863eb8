"""The rig sends a provider what CloudFormation would, in the same order and under the same stack status."""

import pytest

from tests.rig.helpers import apply, attribute, delete, resource, trusting

pytestmark = pytest.mark.e2e

PROVIDER = """
import json, urllib.request

def handler(event, context):
    asked = event["ResourceProperties"]
    response = {
        "Status": "FAILED" if event["RequestType"] in asked.get("FailOn", []) else "SUCCESS",
        "Reason": "x" * int(asked.get("ReasonLength", 1)),
        "PhysicalResourceId": asked["Id"],
    }
    urllib.request.urlopen(urllib.request.Request(event["ResponseURL"], json.dumps(response).encode(), method="PUT"))
"""
BROKEN = resource("AWS::EC2::Subnet", {"DependsOn": "Thing"}, VpcId="vpc-00000001", AvailabilityZone="nowhere")


def stack(**properties):
    role = resource("AWS::IAM::Role", AssumeRolePolicyDocument=trusting({"Service": "lambda.amazonaws.com"}))
    code = {"Runtime": "python3.12", "Handler": "index.handler", "Code": {"ZipFile": PROVIDER}, "Timeout": 60}
    return {
        "Role": role,
        "Function": resource("AWS::Lambda::Function", Role=attribute("Role", "Arn"), **code),
        "Thing": resource("Custom::Thing", ServiceToken=attribute("Function", "Arn"), **{"Id": "a", **properties}),
    }


@pytest.fixture
def aws(account):
    account.set_cloudformation_behaviour()
    return account


def requests(aws, name):
    return [sent for sent in aws.custom_resource_requests() if f"/{name}/" in sent["StackId"]]


def summary(aws, name):
    return [(sent["RequestType"], sent.get("PhysicalResourceId"), sent["StackStatus"]) for sent in requests(aws, name)]


def test_scalars_arrive_as_strings_and_unchanged_properties_send_nothing(aws, name):
    resources = stack(Nested={"Count": 4, "Flags": [True]})
    apply(aws, name, resources)
    assert apply(aws, name, {**resources, "Topic": resource("AWS::SNS::Topic")}) == "UPDATE_COMPLETE"

    (create,) = requests(aws, name)
    assert create["ResourceProperties"]["Nested"] == {"Count": "4", "Flags": ["true"]}


def test_a_failed_create_is_followed_by_a_delete(aws, name):
    assert apply(aws, name, stack(FailOn=["Create"])) == "ROLLBACK_COMPLETE"
    assert summary(aws, name) == [("Create", None, "CREATE_IN_PROGRESS"), ("Delete", "a", "ROLLBACK_IN_PROGRESS")]


def test_a_response_over_four_kilobytes_fails(aws, name):
    apply(aws, name, stack(ReasonLength=4096))
    assert aws.failures(name)[0] == "Response object is too long."


def test_a_failed_update_is_sent_back_with_old_and_new_swapped(aws, name):
    apply(aws, name, stack(Size=1))
    assert apply(aws, name, stack(Size=2, FailOn=["Update"])) == "UPDATE_ROLLBACK_COMPLETE"

    _, forward, back = requests(aws, name)
    assert (forward["StackStatus"], back["StackStatus"]) == ("UPDATE_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS")
    assert back["ResourceProperties"] == forward["OldResourceProperties"]
    assert back["OldResourceProperties"] == forward["ResourceProperties"]


def test_a_failure_while_rolling_back_wedges_the_stack_until_the_resource_is_skipped(aws, name):
    apply(aws, name, stack(FailOn=["Update"]))
    assert apply(aws, name, {**stack(Size=2), "Broken": BROKEN}) == "UPDATE_ROLLBACK_FAILED"

    aws.client("cloudformation").continue_update_rollback(StackName=name, ResourcesToSkip=["Thing"])
    assert aws.wait_for_stack(name) == "UPDATE_ROLLBACK_COMPLETE"


def test_a_new_physical_id_has_the_old_one_deleted_in_the_clean_up(aws, name):
    apply(aws, name, stack())
    assert apply(aws, name, stack(Id="b")) == "UPDATE_COMPLETE"
    assert summary(aws, name)[2:] == [("Delete", "a", "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")]


def test_a_rolled_back_replacement_has_the_new_one_deleted(aws, name):
    apply(aws, name, stack())
    assert apply(aws, name, {**stack(Id="b"), "Broken": BROKEN}) == "UPDATE_ROLLBACK_COMPLETE"
    assert summary(aws, name)[2:] == [("Delete", "b", "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")]
    assert aws.resources(name)["Thing"] == "a"


@pytest.mark.parametrize(
    ("deleted", "expected"),
    [
        (True, ("Delete", "b", "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")),
        (False, ("Update", "a", "UPDATE_ROLLBACK_IN_PROGRESS")),
    ],
)
def test_a_failed_update_that_names_a_new_id(aws, name, deleted, expected):
    aws.set_cloudformation_behaviour(failed_replacement_is_deleted=deleted)
    apply(aws, name, stack())
    assert apply(aws, name, stack(Id="b", FailOn=["Update"])) == "UPDATE_ROLLBACK_COMPLETE"
    assert summary(aws, name)[2:] == [expected]


@pytest.mark.parametrize(("deletes_first", "expected"), [(True, ["Delete", "Create"]), (False, ["Create", "Delete"])])
def test_without_rollback_a_failed_create_stays_until_the_retry(aws, name, deletes_first, expected):
    aws.set_cloudformation_behaviour(retry_deletes_first=deletes_first)
    assert apply(aws, name, stack(FailOn=["Create"]), rollback=False) == "CREATE_FAILED"
    assert len(requests(aws, name)) == 1

    assert apply(aws, name, stack(Id="b"), rollback=False) == "UPDATE_COMPLETE"
    assert [sent["RequestType"] for sent in requests(aws, name)[1:]] == expected
    assert aws.resources(name)["Thing"] == "b"


def test_without_rollback_the_same_update_can_be_retried_or_rolled_back(aws, name):
    apply(aws, name, stack())
    for _ in range(2):
        assert apply(aws, name, stack(FailOn=["Update"]), rollback=False) == "UPDATE_FAILED"
    aws.client("cloudformation").rollback_stack(StackName=name)

    assert aws.wait_for_stack(name) == "UPDATE_ROLLBACK_COMPLETE"
    statuses = [status for _, _, status in summary(aws, name)[1:]]
    assert statuses == ["UPDATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS"]


def test_a_failed_delete_keeps_its_provider(aws, name):
    apply(aws, name, stack(FailOn=["Delete"]))
    assert delete(aws, name) == "DELETE_FAILED"
    assert set(aws.resources(name)) == {"Thing", "Function", "Role"}
