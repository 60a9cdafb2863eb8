"""Holds the provider's role against the templates that the real pcluster generates.

The emulator enforces IAM on the handler's own calls, but not on what CloudFormation does in the handler's name.
"""

import json
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import yaml
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from tests.cluster.iam import ACCOUNT, SUBNET, allows, literal, provider_grants
from tests.cluster.test_permissions import cluster_with_everything
from tests.example import config_of
from tests.rig import toolchain
from tests.synth import template_of

pytestmark = pytest.mark.e2e
PCLUSTER_VERSIONS = toolchain.PCLUSTER_VERSIONS

# A type's schema lists what any of its properties may need. Each entry here excuses the actions of one property, and
# holds only while pcluster leaves that property out.
ONLY_FOR = {
    "AutoScaling::AutoScalingGroup": {
        "MetricsCollection": "autoscaling:*MetricsCollection",
        "NotificationConfigurations": "autoscaling:*NotificationConfiguration",
        "LoadBalancerNames": "autoscaling:*tachLoadBalancers",
        "TrafficSources": "autoscaling:*tachTrafficSources vpc-lattice:*",
        "UpdatePolicy": "autoscaling:*Processes autoscaling:*InstanceRefresh",
        "MixedInstancesPolicy": "ec2:Get* ssm:Get*",
        "Context": "managed-fleets:*",
    },
    "CloudFormation::Stack": {
        "StackPolicyBody": "cloudformation:SetStackPolicy",
        "EnableTerminationProtection": "cloudformation:UpdateTerminationProtection",
    },
    "DynamoDB::Table": {
        "TimeToLiveSpecification": "dynamodb:UpdateTimeToLive",
        "ContributorInsightsSpecification": "dynamodb:UpdateContributorInsights",
        "PointInTimeRecoverySpecification": "dynamodb:UpdateContinuousBackups",
        "KinesisStreamSpecification": "dynamodb:*Kinesis* kinesis:*",
        "ImportSourceSpecification": "dynamodb:ImportTable s3:GetObjectMetadata",
        "ResourcePolicy": "dynamodb:*ResourcePolicy",
        "Replicas": "dynamodb:*Replica dynamodb:Scan dynamodb:DeleteItem dynamodb:BatchWriteItem",
        "SSESpecification": "kms:*",
    },
    "EC2::EIP": {"TransferAddress": "ec2:AcceptAddressTransfer"},
    "EC2::Instance": {
        "PrivateDnsNameOptions": "ec2:ModifyPrivateDnsNameOptions",
        "IamInstanceProfile": "ec2:*IamInstanceProfile*",
        "Volumes": "ec2:*tachVolume",
        "CreditSpecification": "ec2:ModifyInstanceCreditSpecification",
        "MetadataOptions": "ec2:ModifyInstanceMetadataOptions ec2:ModifyInstanceMaintenanceOptions",
        "Tenancy": "ec2:ModifyInstancePlacement",
        "InstanceType": "ec2:StartInstances ec2:StopInstances",
        "SsmAssociations": "ssm:*Association",
    },
    "EC2::NetworkInterface": {
        "PublicIpDnsHostnameTypeSpecification": "ec2:ModifyPublicIpDnsNameOptions",
        "Ipv6Addresses": "ec2:*ssignIpv6Addresses",
        "PrivateIpAddresses": "ec2:*ssignPrivateIpAddresses",
    },
    "EC2::SecurityGroup": {"SecurityGroupAttributes": "ec2:*SecurityGroupAttribute"},
    "EC2::Volume": {"SourceVolumeId": "ec2:CopyVolumes"},
    "EFS::FileSystem": {
        "ReplicationConfiguration": "elasticfilesystem:*ReplicationConfiguration",
        "BackupPolicy": "elasticfilesystem:PutBackupPolicy",
        "FileSystemPolicy": "elasticfilesystem:*FileSystemPolicy",
        "LifecyclePolicies": "elasticfilesystem:PutLifecycleConfiguration",
        "FileSystemProtection": "elasticfilesystem:UpdateFileSystemProtection",
    },
    "ElasticLoadBalancingV2::Listener": {"Certificates": "cognito-idp:*"},
    "ElasticLoadBalancingV2::LoadBalancer": {
        "MinimumLoadBalancerCapacity": "elasticloadbalancing:ModifyCapacityReservation",
        "IpAddressType": "elasticloadbalancing:SetIpAddressType",
        "Ipv4IpamPoolId": "elasticloadbalancing:ModifyIpPools",
    },
    "ElasticLoadBalancingV2::TargetGroup": {
        "Targets": "elasticloadbalancing:*egisterTargets",
        "TargetControlPort": "secretsmanager:CreateSecret",
    },
    "IAM::Policy": {"Users": "iam:*UserPolicy", "Groups": "iam:*GroupPolicy"},
    "IAM::Role": {
        "MaxSessionDuration": "iam:UpdateRole",
        "Description": "iam:UpdateRoleDescription",
        "PermissionsBoundary": "iam:PutRolePermissionsBoundary",
    },
    "Lambda::Function": {
        "ReservedConcurrentExecutions": "lambda:*FunctionConcurrency",
        "FileSystemConfigs": "s3files:*",
        "KmsKeyArn": "kms:*",
        "RuntimeManagementConfig": "lambda:PutRuntimeManagementConfig lambda:AssociateRuntimeAlias",
        "RecursiveLoop": "lambda:PutFunctionRecursionConfig",
        "CapacityProviderConfig": "lambda:PassCapacityProvider lambda:PutFunctionScalingConfig lambda:PublishVersion",
        "CodeSigningConfigArn": "lambda:*CodeSigningConfig",
        "PackageType": "ecr:*",
    },
    "Logs::LogGroup": {
        "DataProtectionPolicy": "logs:*DataProtectionPolicy logs:CreateLogDelivery s3:REST.PUT.OBJECT firehose:*",
        "ResourcePolicyDocument": "logs:*ResourcePolicy",
        "FieldIndexPolicies": "logs:*IndexPolicy",
        "KmsKeyId": "logs:*KmsKey",
        "DeletionProtectionEnabled": "logs:PutLogGroupDeletionProtection",
        "BearerTokenAuthenticationEnabled": "logs:PutBearerTokenAuthentication",
    },
    "Route53::HostedZone": {
        "QueryLoggingConfig": "route53:*QueryLoggingConfig",
        "HostedZoneFeatures": "route53:UpdateHostedZoneFeatures route53:UpdateHostedZoneTier",
        "HostedZoneConfig": "route53:UpdateHostedZoneComment",
    },
}
# For a change that pcluster never makes to a cluster that exists.
NEVER_CHANGED = {
    "IAM::Role": "iam:UpdateAssumeRolePolicy",
    "Route53::HostedZone": "route53:*ssociateVPC*HostedZone",
    "ElasticLoadBalancingV2::Listener": "elasticloadbalancing:ModifyListener",
}
# The property that names a resource, the action that makes it, and its ARN.
NAMED = {
    "Lambda::Function": ("FunctionName", "lambda:CreateFunction", "lambda:us-east-1:{}:function:"),
    "DynamoDB::Table": ("TableName", "dynamodb:CreateTable", "dynamodb:us-east-1:{}:table/"),
    "Logs::LogGroup": ("LogGroupName", "logs:CreateLogGroup", "logs:us-east-1:{}:log-group:"),
    "CloudWatch::Alarm": ("AlarmName", "cloudwatch:PutMetricAlarm", "cloudwatch:us-east-1:{}:alarm:"),
    "CloudWatch::CompositeAlarm": ("AlarmName", "cloudwatch:DeleteAlarms", "cloudwatch:us-east-1:{}:alarm:"),
    "CloudWatch::Dashboard": ("DashboardName", "cloudwatch:PutDashboard", "cloudwatch::{}:dashboard/"),
}


@pytest.fixture(scope="module")
def cluster():
    return cluster_with_everything()


@pytest.fixture(scope="module", params=PCLUSTER_VERSIONS)
def inner_resources(request, shared_aws, cluster, tmp_path_factory):
    """Each resource of pcluster's stack and its nested ones, as (logical id, type, properties)."""
    ec2, directory = shared_aws.client("ec2"), tmp_path_factory.mktemp("inner")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/20", AvailabilityZone="us-east-1a")["Subnet"]["SubnetId"]
    config = json.loads(json.dumps(literal(config_of(cluster))).replace(SUBNET, subnet))
    del config["CustomS3Bucket"]
    head_node, (queue,) = config["HeadNode"], config["Scheduling"]["SlurmQueues"]
    # With no groups given, pcluster makes its own, as it does for a config from a file.
    head_node["Networking"] = {"SubnetId": subnet, "ElasticIp": True}
    queue["Networking"] = {"SubnetIds": [subnet], "PlacementGroup": {"Enabled": True}}
    for node in (head_node, queue, *config["LoginNodes"]["Pools"]):
        # Those of our own stack have no ARN here.
        policies = node["Iam"]["AdditionalIamPolicies"]
        policies[:] = [entry for entry in policies if entry["Policy"].startswith("arn:")]
    (directory / "config.yaml").write_text(yaml.safe_dump(config))
    script = Path(__file__).parent / "apps" / "inner_templates.py"
    shared_aws.run(
        [toolchain.pcluster_python(request.param), script, "small", directory / "config.yaml", directory / "out"]
    )
    templates = json.loads((directory / "out").read_text())
    assert len(templates) == 3
    return [
        (name, resource["Type"].removeprefix("AWS::"), {**resource, **literal(resource.get("Properties", {}))})
        for template in templates
        for name, resource in template["Resources"].items()
    ]


def test_the_role_has_what_each_resource_type_needs(cluster, inner_resources):
    grants, missing = provider_grants(template_of(cluster)), set()
    for _, kind, properties in inner_resources:
        excused = NEVER_CHANGED.get(kind, "").split()
        excused += [
            a for name, actions in ONLY_FOR.get(kind, {}).items() if name not in properties for a in actions.split()
        ]
        handlers = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", f"AWS::{kind}").schema.get("handlers", {})
        needs = {action for name, handler in handlers.items() if name != "list" for action in handler["permissions"]}
        missing |= {
            (kind, action)
            for action in needs
            if not allows(grants, action) and not any(fnmatchcase(action, pattern) for pattern in excused)
        }
    assert missing == set()


def test_the_names_and_paths_that_pcluster_chooses_are_in_scope(cluster, inner_resources):
    grants, checked = provider_grants(template_of(cluster)), set()
    for logical_id, kind, properties in inner_resources:
        if kind in NAMED:
            key, action, prefix = NAMED[kind]
            assert allows(grants, action, f"arn:aws:{prefix.format(ACCOUNT)}{properties[key]}"), logical_id
        elif kind == "IAM::Role":
            # CloudFormation cuts a long name down to about this much of the logical id.
            role = f"arn:aws:iam::{ACCOUNT}:role{properties['Path']}small-{logical_id[:20]}-ABCDEF"
            assert all(allows(grants, f"iam:{action}", role) for action in ("CreateRole", "PassRole", "DeleteRole")), (
                role
            )
            for policy in properties.get("ManagedPolicyArns", []):
                assert allows(grants, "iam:AttachRolePolicy", role, iam_PolicyARN=policy), policy
        elif kind == "IAM::InstanceProfile":
            profile = f"arn:aws:iam::{ACCOUNT}:instance-profile{properties['Path']}{logical_id}"
            assert allows(grants, "iam:CreateInstanceProfile", profile)
        checked.add(kind)
    assert checked >= {*NAMED, "IAM::Role", "IAM::InstanceProfile"}
