"""Drives tests/e2e/apps/lifecycle.py."""

import json
from pathlib import Path

from tests.rig.helpers import eventually

APP = Path(__file__).parent / "apps" / "lifecycle.py"
STACK = "Hpc"


def deploy(aws, *options, **settings):
    """Deploy, and give the reason why the cluster's resource failed in this deploy, if it did."""
    seen = len(aws.custom_resource_requests("Custom::ParallelCluster"))
    stacks = [STACK, "--exclusively"] if aws.stack("Base") else ["--all"]
    result = aws.deploy(*stacks, *options, app=APP, context={"settings": json.dumps(settings)}, check=False)
    answers = [request["Response"] for request in aws.custom_resource_requests("Custom::ParallelCluster")[seen:]]
    reasons = [answer["Reason"] for answer in answers if answer["Status"] == "FAILED"]
    assert result.ok or reasons or settings.get("breaks_afterwards"), result.output
    assert len(reasons) <= 1, reasons
    return reasons[0] if reasons else None


def destroy(aws, **settings):
    return aws.destroy(STACK, "--exclusively", app=APP, context={"settings": json.dumps(settings)}, check=False)


def output(aws, name):
    (value,) = (value for key, value in aws.outputs(STACK).items() if key.startswith(f"Cluster{name}"))
    return value


def max_counts(aws, name="alpha"):
    queues = aws.cluster_config(name)["Scheduling"]["SlurmQueues"]
    return {queue["Name"]: queue["ComputeResources"][0]["MaxCount"] for queue in queues}


def settled_fleet(aws, name="alpha"):
    """The fleet's state once the head node has acted on the last request."""
    (state,) = eventually(lambda: {aws.fleet_history(name)[-1]} & {"RUNNING", "STOPPED"})
    return state


def reports(aws, name="alpha"):
    events = aws.client("logs").filter_log_events(logGroupName=f"/pcluster-cdk/{name}")["events"]
    return "\n".join(event["message"] for event in events)
