"""How far the provider's role reaches. tests/e2e/test_inner_stack.py holds it against what pcluster's stack needs."""

import json
from fnmatch import fnmatchcase
from importlib.resources import files

import pytest

from constructs_lib import HeadNode, SlurmQueue
from tests.cluster.iam import ACCOUNT, EVERYTHING, allows, provider_grants, provider_policies
from tests.example import small_cluster
from tests.synth import nag_findings, synth_errors, template_of

OURS = f"arn:aws:iam::{ACCOUNT}:role/parallelcluster/small/Role"
BOUNDARY = f"arn:aws:iam::{ACCOUNT}:policy/boundary"
NAMED_BY_AWS = "It makes something whose id AWS chooses, or that CloudFormation tags only afterwards."
UNTAGGED = "CloudFormation does not always tag it, or not before it must be changed or deleted. AWS documents `*`."
UNSCOPED = {
    **dict.fromkeys(
        [
            "autoscaling:CreateAutoScalingGroup",
            "autoscaling:CreateOrUpdateTags",
            "autoscaling:PutLifecycleHook",
            "ec2:AllocateAddress",
            "ec2:CreateLaunchTemplate",
            "ec2:CreateNetworkInterface",
            "ec2:CreatePlacementGroup",
            "ec2:CreateSecurityGroup",
            "ec2:CreateSnapshot",
            "ec2:CreateTags",
            "ec2:CreateVolume",
            "ec2:RunInstances",
            "elasticfilesystem:CreateFileSystem",
            "elasticfilesystem:CreateMountTarget",
            "elasticfilesystem:TagResource",
            "elasticloadbalancing:AddTags",
            "elasticloadbalancing:CreateListener",
            "elasticloadbalancing:CreateLoadBalancer",
            "elasticloadbalancing:CreateTargetGroup",
            "elasticloadbalancing:ModifyListenerAttributes",
            "elasticloadbalancing:ModifyLoadBalancerAttributes",
            "elasticloadbalancing:ModifyTargetGroupAttributes",
            "fsx:CreateDataRepositoryAssociation",
            "fsx:CreateFileSystem",
            "fsx:CreateFileSystemFromBackup",
            "fsx:TagResource",
        ],
        NAMED_BY_AWS,
    ),
    **dict.fromkeys(
        [
            "ec2:AssociateAddress",
            "ec2:AttachNetworkInterface",
            "ec2:AuthorizeSecurityGroupEgress",
            "ec2:AuthorizeSecurityGroupIngress",
            "ec2:CreateLaunchTemplateVersion",
            "ec2:DeleteLaunchTemplate",
            "ec2:DeleteNetworkInterface",
            "ec2:DeletePlacementGroup",
            "ec2:DeleteSecurityGroup",
            "ec2:DeleteTags",
            "ec2:DisassociateAddress",
            "ec2:ModifyLaunchTemplate",
            "ec2:ModifyNetworkInterfaceAttribute",
            "ec2:ReleaseAddress",
            "ec2:RevokeSecurityGroupEgress",
            "ec2:RevokeSecurityGroupIngress",
            "elasticloadbalancing:DeleteListener",
        ],
        UNTAGGED,
    ),
    **dict.fromkeys(
        ["route53:ChangeTagsForResource", "route53:CreateHostedZone", "route53:DeleteHostedZone"],
        "A hosted zone's id is random, and Route 53 has no tag conditions. One that holds records cannot be deleted.",
    ),
    "cloudwatch:PutCompositeAlarm": "CloudWatch takes this action only on `*`.",
}
READS = ("Describe", "Get", "List", "Filter", "Validate")


def cluster_with_everything():
    queues = [SlurmQueue(name="spot", instance_types=["c6i.xlarge"], spot=True)]
    return small_cluster(queues=queues, overrides=EVERYTHING, stop_fleet="when-idle")


@pytest.fixture(scope="module")
def plain():
    return provider_grants(template_of(small_cluster()))


@pytest.fixture(scope="module")
def widest():
    return cluster_with_everything()


def is_scoped(resource, condition):
    names_nothing = resource == "*" or resource.rpartition(":")[2].replace("/net/", "/").partition("/")[2] == "*"
    in_a_bucket = resource.startswith("arn:aws:s3:::")
    return bool(condition) or in_a_bucket or not names_nothing


def test_every_changing_action_that_is_not_scoped_is_listed_with_its_reason(widest):
    unscoped = {
        action
        for action, resource, condition in provider_grants(template_of(widest))
        if not action.partition(":")[2].startswith(READS) and not is_scoped(resource, condition)
    }
    assert unscoped == set(UNSCOPED)


def test_every_action_exists(widest):
    known = json.loads((files("cfnlint") / "data/AdditionalSpecs/Policies.json").read_text())
    for action in {action for action, _, _ in provider_grants(template_of(widest))}:
        service, name = action.lower().split(":")
        assert any(fnmatchcase(real, name) for real in known[service]["Actions"]), action


def test_each_policy_fits_in_iam_and_the_widest_is_clean_under_nag(widest):
    sizes = [len(json.dumps(policy, separators=(",", ":"))) for policy in provider_policies(template_of(widest))]
    assert max(sizes) < 6144
    assert nag_findings(widest) == []


def test_a_config_that_names_more_than_a_policy_holds_is_refused():
    scripts = [{"Script": f"s3://{'b' * 60}/{number}.sh"} for number in range(70)]
    cluster = small_cluster(overrides={"HeadNode": {"CustomActions": {"OnNodeStart": {"Sequence": scripts}}}})
    assert "error provider-policy-size" in synth_errors(cluster)


def test_only_what_the_config_names_can_be_attached_or_passed(plain):
    wanted, admin = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess", "arn:aws:iam::aws:policy/AdministratorAccess"
    own_role = f"arn:aws:iam::{ACCOUNT}:role/team/nodes"
    override = {"Scheduling": {"SlurmQueues": [{"Name": "cpu", "Iam": {"InstanceRole": own_role}}]}}
    grants = provider_grants(
        template_of(small_cluster(head_node=HeadNode(managed_policies=[wanted]), overrides=override))
    )
    assert allows(grants, "iam:AttachRolePolicy", OURS, iam_PolicyARN=wanted)
    assert allows(grants, "iam:PassRole", own_role)
    assert not allows(plain, "iam:AttachRolePolicy", OURS, iam_PolicyARN=wanted)
    assert not allows(plain, "iam:PassRole", own_role)
    assert not allows(grants, "iam:AttachRolePolicy", OURS, iam_PolicyARN=admin)
    assert not allows(grants, "iam:PassRole", OURS.replace("/small/", "/another/"))
    assert not allows(grants, "iam:PutRolePolicy", own_role)


def test_what_an_older_config_made_can_still_be_undone(plain):
    old_role = OURS.replace("/small/", "/old-name/")
    assert allows(plain, "iam:DetachRolePolicy", old_role, iam_PolicyARN="arn:aws:iam::aws:policy/Removed")
    assert allows(plain, "iam:DeleteRole", old_role)
    for make, remove in (
        ("fsx:CreateFileSystem", "fsx:DeleteFileSystem"),
        ("ec2:CreateVolume", "ec2:DeleteVolume"),
        ("autoscaling:CreateAutoScalingGroup", "autoscaling:DeleteAutoScalingGroup"),
    ):
        assert (allows(plain, make), allows(plain, remove)) == (False, True)


@pytest.mark.parametrize(
    "action", ["cloudformation:DeleteStack", "cloudformation:UpdateStack", "ec2:TerminateInstances"]
)
def test_another_clusters_stack_and_nodes_are_out_of_reach(plain, action):
    assert allows(plain, action)
    assert not allows(plain, action, **{"aws_ResourceTag/pcluster-cdk:owner": "someone-else"})


def test_commands_run_on_the_head_node_only_for_when_idle(plain, widest):
    assert not allows(plain, "ssm:SendCommand")
    assert allows(provider_grants(template_of(widest)), "ssm:SendCommand")


def test_under_a_boundary_no_role_can_be_made_or_widened_without_it():
    grants = provider_grants(template_of(small_cluster(overrides={"Iam": {"PermissionsBoundary": BOUNDARY}})))
    for action in ("iam:CreateRole", "iam:PutRolePolicy", "iam:AttachRolePolicy", "iam:PutRolePermissionsBoundary"):
        assert allows(grants, action, OURS, iam_PermissionsBoundary=BOUNDARY)
        assert not allows(grants, action, OURS, iam_PermissionsBoundary="another")
    assert not allows(grants, "iam:DeleteRolePermissionsBoundary")


def test_a_prefix_moves_the_path():
    grants = provider_grants(template_of(small_cluster(iam_resource_prefix="/team/hpc-")))
    assert allows(grants, "iam:CreateRole", f"arn:aws:iam::{ACCOUNT}:role/team/small/hpc-Role")
    assert not allows(grants, "iam:CreateRole", OURS)


def test_the_validators_can_read_the_scripts_that_the_config_names():
    action = {"OnNodeStart": {"Sequence": [{"Script": "s3://scripts/a.sh"}]}}
    cluster = small_cluster(overrides={"Scheduling": {"SlurmQueues": [{"Name": "cpu", "CustomActions": action}]}})
    grants = provider_grants(template_of(cluster))
    assert allows(grants, "s3:GetObject", "arn:aws:s3:::scripts/a.sh")
    assert not allows(grants, "s3:GetObject", "arn:aws:s3:::scripts/b.sh")
