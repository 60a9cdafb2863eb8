"""`make demo`: deploy the Training stage to a local AWS emulator, show the cluster, and clean up."""

import re
import signal
import sys
import time

from tests.rig.local_aws import CommandFailedError, LocalAws

# The cdk command's line for a resource that is done.
FINISHED = re.compile(r"\|\s*(?P<status>\w+_(COMPLETE|FAILED))\s*\|\s*(?P<type>\S+)\s*\|\s*(?P<path>\S+)")
WORTH_SHOWING = re.compile(r"Custom::|::(Stack|VPC|FileSystem|CapacityReservation|Image|ImagePipeline)$")
started = time.monotonic()


def say(text):
    print(f"[{time.monotonic() - started:3.0f} s] {text}", flush=True)


def show_progress(line):
    event = FINISHED.search(line)
    if event and (WORTH_SHOWING.search(event["type"]) or event["status"].endswith("FAILED")):
        say(f"  {event['status']}  {event['type']}  {event['path']}")
    elif "CREATE_IN_PROGRESS" in line and "Custom::ParallelCluster " in line:
        say("  The real pcluster is validating the configuration and creating the cluster")


def queue_rows(config):
    for queue in config["Scheduling"]["SlurmQueues"]:
        for nodes in queue["ComputeResources"]:
            types = (
                [nodes["InstanceType"]] if "InstanceType" in nodes else [i["InstanceType"] for i in nodes["Instances"]]
            )
            reservation = (nodes | queue).get("CapacityReservationTarget", {}).get("CapacityReservationId")
            yield (
                queue["Name"],
                ", ".join(types),
                f"{nodes.get('MinCount', 0)} to {nodes['MaxCount']}",
                "yes" if nodes.get("Efa", {}).get("Enabled") else "no",
                reservation or "on demand",
            )


def print_table(rows):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    print()


def show_cluster(aws):
    (name,) = [
        sent["ResourceProperties"]["ClusterName"] for sent in aws.custom_resource_requests("Custom::ParallelCluster")
    ]
    cluster = aws.pcluster("describe-cluster", "--cluster-name", name)
    config = aws.cluster_config(name)
    mounts = [f"{storage['MountDir']} ({storage['StorageType']})" for storage in config["SharedStorage"]]
    print()
    print_table(
        [
            ("Cluster", f"{cluster['clusterName']}, {cluster['clusterStatus']}"),
            ("pcluster", f"{cluster['version']} on {config['Image']['Os']}"),
            ("Head node", cluster["headNode"]["instanceType"]),
            ("Compute fleet", cluster["computeFleetStatus"]),
            ("Storage", ", ".join(mounts)),
        ]
    )
    print_table([("Queue", "Instance types", "Nodes", "EFA", "Capacity"), *queue_rows(config)])


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        say("Starting an AWS emulator on this machine. Nothing here can reach a real account.")
        with LocalAws() as aws:
            say("cdk bootstrap")
            aws.bootstrap()
            say("cdk deploy 'Training/*'")
            aws.deploy("Training/*", on_line=show_progress, env={"CDK_VALIDATION": "true"})
            say("pcluster describe-cluster, and the configuration that pcluster stored")
            show_cluster(aws)
    except KeyboardInterrupt:
        say("Interrupted. The emulator and all that it held are gone.")
        return 130
    except CommandFailedError as error:
        print(error, file=sys.stderr)
        return 1
    say("No machine was started and no image was built: every resource was a record in the emulator, now gone.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
