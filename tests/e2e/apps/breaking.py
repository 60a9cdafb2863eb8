from aws_cdk import CfnResource, Stack


def break_after(cluster):
    """Add a resource that fails once the cluster has succeeded, so that CloudFormation rolls a finished change back."""
    stack = Stack.of(cluster)
    nowhere = stack.format_arn(service="lambda", resource="function:does-not-exist")
    broken = CfnResource(stack, "Broken", type="Custom::Broken", properties={"ServiceToken": nowhere})
    broken.node.add_dependency(cluster.resource)
