"""The handler, with real boto3 clients whose calls are checked against botocore's models and answered from memory."""

import functools
import http.server
import io
import json
import threading
from types import SimpleNamespace

import boto3
import pytest
from botocore.client import BaseClient
from botocore.validate import validate_parameters

from constructs_lib.handlers.image import document, index

OWNER = "111111111111/us-east-1/images"
LATEST = {"Bucket": "b", "Source": {"Parameter": "/latest"}, "Architecture": "x86_64", "RootVolumeGib": "120"}
HOUSEKEEPING = {
    "Owner": OWNER,
    "Regions": ["us-east-1", "eu-west-1"],
    "LogGroupName": "/aws/imagebuilder/images",
    "LogRetentionDays": "180",
    "CandidateParameter": "/imagebuilder/images/candidate",
}
cached_client = functools.cache(boto3.client)


class RefusedError(Exception):
    pass


def refuse(code):
    raise RefusedError(code)


class Account:
    def __init__(self):
        self.objects, self.images, self.parameters, self.log_groups = {}, {}, {}, {}
        self.deleted_records, self.stack_status, self.snapshot_result = [], "DELETE_IN_PROGRESS", "success"

    def add_image(self, id, *, region="us-east-1", tags=None, **fields):
        self.images[id] = {
            "ImageId": id,
            "Region": region,
            "Name": f"name of {id}",
            "Architecture": "x86_64",
            "CreationDate": f"2026-01-01T00:00:{len(self.images):02}",
            "RootDeviceName": "/dev/sda1",
            "BlockDeviceMappings": [{"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": 75}}, {"DeviceName": "/dev/sdb"}],
            "Tags": [{"Key": key, "Value": value} for key, value in (tags or {}).items()],
            **fields,
        }

    def add_build(self, id, kind, tags=None, **fields):
        ours = {"pcluster-cdk:pipeline": OWNER, "Ec2ImageBuilderArn": f"arn:{id}"}
        self.add_image(id, tags=ours | ({"pcluster-cdk:build": kind} if kind else {}) | (tags or {}), **fields)

    def describe_images(self, region, request):
        if "ImageIds" in request:
            return [self.images.get(id) or refuse("InvalidAMIID.NotFound") for id in request["ImageIds"]]
        ((name, (value,)),) = (each.values() for each in request["Filters"])
        assert request["Owners"] == ["amazon" if name == "name" else "self"]
        tag = {"Key": name.removeprefix("tag:"), "Value": value}
        return [i for i in self.images.values() if i["Region"] == region and (i["Name"] == value or tag in i["Tags"])]

    def answer(self, region, operation, request):  # noqa: C901
        match operation:
            case "GetObject":
                return {"Body": io.BytesIO(self.objects.get(request["Key"]) or refuse("NoSuchKey"))}
            case "PutObject":
                self.objects[request["Key"]] = request["Body"]
            case "DeleteObject":
                self.objects.pop(request["Key"], None)
            case "GetParameter":
                return {"Parameter": {"Value": self.parameters.get(request["Name"]) or refuse("ParameterNotFound")}}
            case "DeleteParameter":
                self.parameters.pop(request["Name"], None) or refuse("ParameterNotFound")
            case "DescribeImages":
                return {"Images": self.describe_images(region, request)}
            case "DeregisterImage":
                assert self.images.pop(request["ImageId"])["Region"] == region and request["DeleteAssociatedSnapshots"]
                return {"DeleteSnapshotResults": [{"SnapshotId": "snap-1", "ReturnCode": self.snapshot_result}]}
            case "DeleteImage":
                self.deleted_records.append(request["imageBuildVersionArn"])
            case "CreateLogGroup":
                request["logGroupName"] not in self.log_groups or refuse("ResourceAlreadyExistsException")
            case "PutRetentionPolicy":
                self.log_groups[request["logGroupName"]] = request["retentionInDays"]
            case "DeleteLogGroup":
                self.log_groups.pop(request["logGroupName"], None) or refuse("ResourceNotFoundException")
            case "DescribeStacks":
                return {"Stacks": [{"StackStatus": self.stack_status}]}
            case _:
                raise AssertionError(operation)
        return {}


@pytest.fixture
def account(monkeypatch):
    account = Account()

    def call(client, operation, request):
        validate_parameters(request, client.meta.service_model.operation_model(operation).input_shape)
        try:
            return account.answer(client.meta.region_name, operation, request)
        except RefusedError as refusal:
            code = str(refusal)
            raise client.exceptions.from_code(code)({"Error": {"Code": code}}, operation) from None

    monkeypatch.setattr(BaseClient, "_make_api_call", call)
    monkeypatch.setattr(boto3, "client", cached_client)
    return account


@pytest.fixture
def cloudformation(monkeypatch):
    """Sends the handler a request, and returns what it answers to a server on the loopback address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    bodies, statuses = [], []

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(statuses.pop(0) if statuses else 200)
            self.end_headers()

        def log_message(self, *args):
            pass

    def send(request_type, kind, properties, physical_id=None, seconds=600):
        event = {
            **dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "id"),
            **({"PhysicalResourceId": physical_id} if physical_id else {}),
            "RequestType": request_type,
            "ResourceType": f"Custom::{kind}",
            "ResourceProperties": properties,
            "ResponseURL": f"http://127.0.0.1:{server.server_port}/?Signature=secret",
        }
        index.handler(event, SimpleNamespace(get_remaining_time_in_millis=lambda: seconds * 1000))
        assert len(bodies[-1]) <= 4096
        return json.loads(bodies[-1])

    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.001], daemon=True).start()
        yield SimpleNamespace(send=send, statuses=statuses)
        server.shutdown()


def test_the_parent_is_held_through_updates_and_rollbacks_until_its_source_changes(account, cloudformation):
    for id in ("ami-old", "ami-new", "ami-named"):
        account.add_image(id)
    account.parameters["/latest"] = "ami-old"
    first = cloudformation.send("Create", "ParentImage", LATEST)
    assert (first["Data"]["ImageId"], first["Data"]["RootDeviceName"]) == ("ami-old", "/dev/sda1")

    account.parameters["/latest"] = "ami-new"
    held = first["PhysicalResourceId"]
    assert cloudformation.send("Update", "ParentImage", LATEST | {"RootVolumeGib": "200"}, held) == first
    named = cloudformation.send("Update", "ParentImage", LATEST | {"Source": {"Name": "name of ami-named"}}, held)
    assert named["Data"]["ImageId"] == "ami-named" and named["PhysicalResourceId"] != held
    assert cloudformation.send("Update", "ParentImage", LATEST, named["PhysicalResourceId"]) == first

    for physical_id in (named["PhysicalResourceId"], held):
        assert cloudformation.send("Delete", "ParentImage", LATEST, physical_id)["Status"] == "SUCCESS"
    assert account.objects == {}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"Source": {"Parameter": "/other"}}, "no SSM parameter /other"),
        ({"Source": {"ImageId": "ami-gone"}}, "no AMI ami-gone"),
        ({"Source": {"Name": "DLAMI 20200101"}}, "no AMI named 'DLAMI 20200101'"),
        ({"Architecture": "arm64"}, "is x86_64, and the pipeline builds arm64"),
        ({"RootVolumeGib": "60"}, "has 75 GiB, and the pipeline's root_volume_gib is 60"),
        ({"Source": {"ImageId": "é" * 5000}}, "no AMI éé"),
    ],
)
def test_a_bad_parent_fails_with_its_reason_and_leaves_nothing(account, cloudformation, change, reason):
    account.add_image("ami-old")
    account.parameters["/latest"] = "ami-old"
    answer = cloudformation.send("Create", "ParentImage", LATEST | change)
    assert answer["Status"] == "FAILED" and reason in answer["Reason"] and account.objects == {}
    assert cloudformation.send("Delete", "ParentImage", {}, answer["PhysicalResourceId"])["Status"] == "SUCCESS"
    assert cloudformation.send("Update", "ParentImage", LATEST | change, "held")["PhysicalResourceId"] == "held"


def test_a_call_that_hangs_is_answered_before_the_time_is_up(account, cloudformation):
    answered = threading.Event()
    account.answer = lambda *request: answered.wait() and refuse("Late")
    answer = cloudformation.send("Create", "ParentImage", LATEST, seconds=60.01)
    answered.set()
    assert (answer["Status"], answer["Reason"]) == ("FAILED", "TimeoutError")
    for thread in threading.enumerate():
        if thread.name.startswith("ThreadPoolExecutor"):
            thread.join(5)


def test_the_answer_is_sent_again_and_its_address_is_never_logged(account, cloudformation, caplog):
    cloudformation.statuses.append(500)
    assert cloudformation.send("Create", "ParentImage", LATEST)["Status"] == "FAILED"
    assert "Could not answer" in caplog.text and "secret" not in caplog.text


def test_the_sweep_keeps_what_is_used_current_protected_or_recent(account):
    account.add_build("used", "candidate", {"pcluster-cdk:in-use": "true"})
    account.add_build("protected", "candidate", DeregistrationProtection="enabled-without-cooldown")
    account.add_build("current", "deploy")
    account.add_build("current-copy", "deploy", {"Ec2ImageBuilderArn": "arn:current"}, region="eu-west-1")
    account.add_build("anothers", "candidate", {"pcluster-cdk:pipeline": "another"})
    kept = set(account.images)
    for age in ("old", "new"):
        for kind in ("candidate", "deploy", None):
            account.add_build(f"{age}-{kind}", kind)
        for kind in ("candidate", "deploy"):
            account.add_build(f"{age}-{kind}-copy", kind, region="eu-west-1")
    kept |= {id for id in account.images if id.startswith("new-")}

    index.handler({**HOUSEKEEPING, "Keep": 1, "Current": ["current", "arn:current"]}, None)

    assert set(account.images) == kept
    assert account.deleted_records == ["arn:old-candidate"]


@pytest.mark.parametrize(
    ("status", "logs_stay"),
    [
        ("DELETE_IN_PROGRESS", False),
        ("ROLLBACK_IN_PROGRESS", True),
        ("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", True),
    ],
)
def test_a_delete_leaves_used_amis_and_in_a_rollback_the_logs(account, cloudformation, status, logs_stay):
    for _ in range(2):
        created = cloudformation.send("Create", "ImageHousekeeping", HOUSEKEEPING)
        assert created["Status"] == "SUCCESS" and account.log_groups == {"/aws/imagebuilder/images": 180}
    account.add_build("used", "deploy", {"pcluster-cdk:in-use": "true"})
    account.add_build("unused", "deploy")
    account.add_build("copy", "candidate", region="eu-west-1")
    account.parameters[HOUSEKEEPING["CandidateParameter"]] = "unused"
    account.stack_status = status
    for _ in range(2):
        assert cloudformation.send("Delete", "ImageHousekeeping", HOUSEKEEPING, OWNER)["Status"] == "SUCCESS"
    assert (list(account.images), account.parameters, bool(account.log_groups)) == (["used"], {}, logs_stay)


def test_a_snapshot_that_stays_is_named(account, cloudformation):
    account.add_build("unused", "deploy")
    account.snapshot_result = "missing-permissions"
    assert (
        "snap-1 is not (missing-permissions)"
        in cloudformation.send("Delete", "ImageHousekeeping", HOUSEKEEPING, OWNER)["Reason"]
    )


def test_substitution_goes_token_by_token():
    template = 'R="${!ID}${!V:+.${!V}}" ${A} ${!x[$i]} ${!B:-${A}} $HOME'
    assert document.substitute(template, {"A": r"${B}\1"}) == r'R="${ID}${V:+.${V}}" ${B}\1 ${x[$i]} ${B:-${B}\1} $HOME'
    with pytest.raises(ValueError, match="uses CfnParamNew, which"):
        document.substitute("${CfnParamNew}", {})


def test_attributes_merge_at_every_depth():
    merged = document.merge(
        {"cluster": {"nvidia": {"enabled": "no"}, "a": 1}}, {"cluster": {"nvidia": {"x": 2}, "a": {}}}
    )
    assert merged == {"cluster": {"nvidia": {"enabled": "no", "x": 2}, "a": {}}}
