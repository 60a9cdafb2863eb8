"""What a deploy prints about a cluster."""

from aws_cdk import Aws, CfnOutput, CustomResource
from constructs import Construct


def add_outputs(cluster: Construct, resource: CustomResource) -> None:
    """Add the outputs. Their values are the handler's, so they are true of the cluster that exists."""
    attribute = resource.get_att_string
    shell = (
        f"aws ssm start-session --region {Aws.REGION} --target {attribute('HeadNodeInstanceId')} "
        f"--document-name AWS-StartInteractiveCommand --parameters 'command=sudo -iu {attribute('DefaultUser')}'"
    )
    for id, value, description in (
        ("Name", attribute("ClusterName"), "The cluster's name, for the pcluster command"),
        ("HeadNodeShell", shell, "Opens a shell on the head node"),
        ("LogGroup", attribute("LogGroup"), "The nodes' logs"),
        ("Drift", attribute("Drift"), "How the cluster differs from this template"),
    ):
        CfnOutput(cluster, id, value=value, description=description)
