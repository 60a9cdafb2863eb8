"""What the tests of the rig itself share: small templates, roles and waiting."""

import json
import time

import pytest
from botocore.exceptions import ClientError

from tests.rig.account import ACCOUNT

CAPABILITIES = ["CAPABILITY_NAMED_IAM"]


def resource(resource_type, attributes=None, /, **properties):
    return {"Type": resource_type, "Properties": properties, **(attributes or {})}


def ref(name):
    return {"Ref": name}


def attribute(name, key):
    return {"Fn::GetAtt": [name, key]}


def trusting(principal):
    statement = {"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"}
    return {"Version": "2012-10-17", "Statement": [statement]}


def apply(aws, name, resources, *, outputs=None, rollback=True, tags=None):
    """Create or update a stack through a change set, as cdk does, and return the status in which it ends."""
    cloudformation = aws.client("cloudformation")
    change_set = cloudformation.create_change_set(
        StackName=name,
        ChangeSetName=f"change-{len(aws.events(name)) if aws.stack(name) else 0}",
        ChangeSetType="UPDATE" if aws.stack(name) else "CREATE",
        TemplateBody=json.dumps({"Resources": resources, "Outputs": outputs or {}}),
        Capabilities=CAPABILITIES,
        Tags=[{"Key": key, "Value": value} for key, value in (tags or {}).items()],
    )
    cloudformation.execute_change_set(ChangeSetName=change_set["Id"], DisableRollback=not rollback)
    return aws.wait_for_stack(name)


def delete(aws, name):
    aws.client("cloudformation").delete_stack(StackName=name)
    return aws.wait_for_stack(name)


def role_allowing(aws, name, actions, on="*", condition=None, **properties):
    statement = {"Effect": "Allow", "Action": actions, "Resource": on}
    statement |= {"Condition": {"StringEquals": condition}} if condition else {}
    policy = {"PolicyName": "only", "PolicyDocument": {"Version": "2012-10-17", "Statement": [statement]}}
    trust = trusting({"AWS": f"arn:aws:iam::{ACCOUNT}:root"})
    role = resource("AWS::IAM::Role", AssumeRolePolicyDocument=trust, Policies=[policy], **properties)
    apply(aws, f"{name}-role", {"Role": role})
    return aws.client("iam").get_role(RoleName=aws.resources(f"{name}-role")["Role"])["Role"]["Arn"]


def assert_denied(aws, action, call, **arguments):
    with pytest.raises(ClientError, match=r"AccessDenied|UnauthorizedOperation"):
        call(**arguments)
    assert aws.denied_calls()[-1]["action"] == action


def eventually(answer):
    deadline = time.monotonic() + 30
    while not (value := answer()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value
