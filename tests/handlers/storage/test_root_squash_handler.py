from types import SimpleNamespace

import boto3
import pytest
from botocore.stub import Stubber

from constructs_lib.handlers.storage import index

ID = "fs-0123456789abcdef0"
SQUASH = {"RootSquash": "1:1", "NoSquashNids": []}


@pytest.fixture
def fsx(monkeypatch):
    client = boto3.client("fsx")
    monkeypatch.setattr(index.boto3, "client", lambda *_, **__: client)
    monkeypatch.setattr(index, "_POLL_SECONDS", 0)
    with Stubber(client) as stubber:
        yield stubber
        stubber.assert_no_pending_responses()


@pytest.fixture
def send(monkeypatch):
    def run(request_type, seconds=(900,) * 9):
        answers, clock = [], iter(seconds)
        monkeypatch.setattr(index, "respond", lambda _, fields: answers.append(fields))
        event = {
            "RequestType": request_type,
            "LogicalResourceId": "It",
            "ResourceProperties": {"FileSystemId": ID, **SQUASH},
        }
        index.handler(event, SimpleNamespace(get_remaining_time_in_millis=lambda: next(clock) * 1000))
        return answers[0]

    return run


def describes(fsx, lifecycle="AVAILABLE", update="COMPLETED", **configuration):
    actions = [{"AdministrativeActionType": "FILE_SYSTEM_UPDATE", "Status": update}]
    file_system = {"Lifecycle": lifecycle, "LustreConfiguration": configuration, "AdministrativeActions": actions}
    fsx.add_response("describe_file_systems", {"FileSystems": [file_system]})


def test_it_waits_its_turn_asks_once_and_waits_for_the_result(fsx, send):
    describes(fsx, "UPDATING")
    describes(fsx)
    fsx.add_response(
        "update_file_system", {}, {"FileSystemId": ID, "LustreConfiguration": {"RootSquashConfiguration": SQUASH}}
    )
    describes(fsx)
    describes(fsx, RootSquashConfiguration={"RootSquash": "1:1"})
    assert send("Create")["Status"] == "SUCCESS"


def test_it_does_not_ask_for_what_another_cluster_has_just_asked_for(fsx, send):
    describes(fsx, update="PENDING")
    describes(fsx, RootSquashConfiguration={"RootSquash": "1:1"})
    assert send("Create")["Status"] == "SUCCESS"


def test_a_refusal_and_a_timeout_are_answered(fsx, send):
    fsx.add_client_error("describe_file_systems", "FileSystemNotFound")
    assert "FileSystemNotFound" in send("Update")["Reason"]
    describes(fsx, "UPDATING")
    assert "in time" in send("Update", seconds=[900, 100])["Reason"]


def test_a_delete_leaves_the_squash_on(fsx, send):
    assert send("Delete")["Status"] == "SUCCESS"
