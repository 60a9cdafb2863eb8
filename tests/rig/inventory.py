"""What exists in an account, asked of each service rather than of CloudFormation."""

import jmespath

from tests.rig.account import ACCOUNT

# Kind: the service, the call, and the ids in its answer.
LISTINGS = {
    "stacks": ("cloudformation", "describe_stacks", "Stacks[?StackStatus != 'DELETE_COMPLETE'].StackName"),
    "vpcs": ("ec2", "describe_vpcs", "Vpcs[?!IsDefault].VpcId"),
    "subnets": ("ec2", "describe_subnets", "Subnets[?!DefaultForAz].SubnetId"),
    "security_groups": ("ec2", "describe_security_groups", "SecurityGroups[?GroupName != 'default'].GroupId"),
    "route_tables": ("ec2", "describe_route_tables", "RouteTables[?!(Associations[?Main])].RouteTableId"),
    "internet_gateways": (
        "ec2",
        "describe_internet_gateways",
        "InternetGateways[?InternetGatewayId != 'igw-00000001'].InternetGatewayId",
    ),
    "nat_gateways": ("ec2", "describe_nat_gateways", "NatGateways[].NatGatewayId"),
    "addresses": ("ec2", "describe_addresses", "Addresses[].AllocationId"),
    "vpc_endpoints": ("ec2", "describe_vpc_endpoints", "VpcEndpoints[].VpcEndpointId"),
    "flow_logs": ("ec2", "describe_flow_logs", "FlowLogs[].FlowLogId"),
    "network_interfaces": ("ec2", "describe_network_interfaces", "NetworkInterfaces[].NetworkInterfaceId"),
    "instances": ("ec2", "describe_instances", "Reservations[].Instances[].InstanceId"),
    "auto_scaling_groups": ("autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups[].AutoScalingGroupName"),
    "load_balancers": ("elbv2", "describe_load_balancers", "LoadBalancers[].LoadBalancerArn"),
    "target_groups": ("elbv2", "describe_target_groups", "TargetGroups[].TargetGroupArn"),
    "launch_templates": ("ec2", "describe_launch_templates", "LaunchTemplates[].LaunchTemplateId"),
    "placement_groups": ("ec2", "describe_placement_groups", "PlacementGroups[].GroupName"),
    "reservations": (
        "ec2",
        "describe_capacity_reservations",
        "CapacityReservations[?State == 'active'].CapacityReservationId",
    ),
    "images": ("ec2", "describe_images", f"Images[?OwnerId == '{ACCOUNT}'].ImageId"),
    "file_systems": ("fsx", "describe_file_systems", "FileSystems[].FileSystemId"),
    "databases": ("rds", "describe_db_clusters", "DBClusters[].DBClusterIdentifier"),
    "database_instances": ("rds", "describe_db_instances", "DBInstances[].DBInstanceIdentifier"),
    "secrets": ("secretsmanager", "list_secrets", "SecretList[].ARN"),
    "buckets": ("s3", "list_buckets", "Buckets[?!ends_with(Name, '-aws-parallelcluster')].Name"),
    "roles": ("iam", "list_roles", "Roles[].RoleName"),
    "policies": ("iam", "list_policies", f"Policies[?contains(Arn, '{ACCOUNT}')].Arn"),
    "instance_profiles": ("iam", "list_instance_profiles", "InstanceProfiles[].InstanceProfileName"),
    "functions": ("lambda", "list_functions", "Functions[].FunctionName"),
    "layers": ("lambda", "list_layers", "Layers[].LayerName"),
    "state_machines": ("stepfunctions", "list_state_machines", "stateMachines[].name"),
    "log_groups": ("logs", "describe_log_groups", "logGroups[].logGroupName"),
    "tables": ("dynamodb", "list_tables", "TableNames"),
    "hosted_zones": ("route53", "list_hosted_zones", "HostedZones[].Id"),
    "topics": ("sns", "list_topics", "Topics[].TopicArn"),
    "parameters": ("ssm", "describe_parameters", "Parameters[?!starts_with(Name, '/aws/')].Name"),
}


def take_inventory(aws):
    found = aws.control("records")
    for kind, (service, call, ids) in LISTINGS.items():
        client = aws.client(service)
        pages = client.get_paginator(call).paginate() if client.can_paginate(call) else [getattr(client, call)()]
        found[kind] = [item for page in pages for item in jmespath.search(ids, page) or []]
    return {kind: set(ids) for kind, ids in found.items() if ids}
