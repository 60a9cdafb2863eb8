"""A cluster among other constructs, stacks and clusters."""

import json

import pytest
from aws_cdk import App, Environment, NestedStack, PermissionsBoundary, RemovalPolicy, Stack, Stage, Tags
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_secretsmanager as secretsmanager

from constructs_lib import (
    CapacityReservation,
    ClusterConfig,
    HeadNode,
    LoginPool,
    LustreFileSystem,
    SlurmCluster,
    SlurmQueue,
)
from tests.example import config_of, properties_of, queues_of, small_cluster
from tests.synth import nag_findings, new_network, new_stack, only, resources, synth_errors, synth_warnings, template_of

CPU = SlurmQueue(name="cpu", instance_types=["c6i.xlarge"])
EAST, WEST = (Environment(account="111122223333", region=region) for region in ("us-east-1", "us-west-2"))


@pytest.fixture
def from_file(tmp_path):
    """Makes a cluster with no network, which is quick."""
    subnet = "subnet-0123456789abcdef0"
    nodes = [{"Name": "nodes", "InstanceType": "c6i.xlarge", "MaxCount": 2.5}]
    document = {
        "Image": {"Os": "ubuntu2204"},
        "HeadNode": {"InstanceType": "m6i.xlarge", "Networking": {"SubnetId": subnet}},
        "Scheduling": {
            "Scheduler": "slurm",
            "SlurmQueues": [{"Name": "cpu", "Networking": {"SubnetIds": [subnet]}, "ComputeResources": nodes}],
        },
    }
    (tmp_path / "cluster.json").write_text(json.dumps(document))
    config = ClusterConfig.from_file(tmp_path / "cluster.json")
    return lambda scope, id="Cluster", **more: SlurmCluster(scope, id, config=config, pcluster_version="3.16.1", **more)


def named(template, kind, prefix):
    ((name, resource),) = (item for item in resources(template, kind).items() if item[0].startswith(prefix))
    return name, resource["Properties"]


def test_a_grant_reaches_every_node_and_the_users_own_nag_run():
    cluster = small_cluster()
    s3.Bucket.from_bucket_name(cluster.node.scope, "Bucket", "datasets").grant_read(cluster)
    cluster.add_queue(SlurmQueue(name="late", instance_types=["c6i.xlarge"]))
    name, policy = named(template_of(cluster), "AWS::IAM::ManagedPolicy", "ClusterNodesGrants")
    assert "s3:GetObject*" in policy["PolicyDocument"]["Statement"][0]["Action"]
    for node in (config_of(cluster)["HeadNode"], *queues_of(cluster).values()):
        assert {"Policy": {"Ref": name}} in node["Iam"]["AdditionalIamPolicies"]
    assert {path for _, path in nag_findings(cluster)} == {"Stack/Cluster/Nodes/Grants/Resource"}


def test_the_first_grant_changes_nothing_that_would_stop_a_login_pool():
    before, after = (small_cluster(login_pools=[LoginPool()]) for _ in range(2))
    s3.Bucket.from_bucket_name(after.node.scope, "Bucket", "datasets").grant_read(after)
    assert config_of(before) == config_of(after)


def test_a_resource_policy_names_this_clusters_roles_and_no_others():
    cluster = small_cluster()
    stack = Stack.of(cluster)
    secretsmanager.Secret(stack, "Secret", encryption_key=kms.Key(stack, "Key")).grant_read(cluster)
    statements = only(template_of(stack), "AWS::KMS::Key")["Properties"]["KeyPolicy"]["Statement"]
    (ours,) = (statement for statement in statements if "ArnLike" in statement.get("Condition", {}))
    assert ":role/parallelcluster/small/*" in json.dumps(ours["Condition"]["ArnLike"]["aws:PrincipalArn"])


def test_a_database_in_the_networks_stack_lets_the_cluster_in_with_no_cycle():
    app = App()
    network = new_network(Stack(app, "Base"))
    group = ec2.SecurityGroup(network.node.scope, "Database", vpc=network.vpc)
    cluster = SlurmCluster(
        Stack(app, "Hpc"), "Cluster", network=network, os="ubuntu2204", pcluster_version="3.16.1", queues=[CPU]
    )
    ec2.Connections(security_groups=[group], default_port=ec2.Port.tcp(3306)).allow_default_port_from(cluster)
    _, rule = named(template_of(network), "AWS::EC2::SecurityGroupIngress", "Database")
    assert rule["FromPort"] == 3306
    assert "NodeSecurityGroup" in json.dumps(rule["SourceSecurityGroupId"])


def test_a_group_in_a_later_stack_than_the_network_opens_either_way_with_no_cycle():
    app = App()
    network = new_network(Stack(app, "Base"))
    stack = Stack(app, "Hpc")
    cluster = SlurmCluster(stack, "Cluster", network=network, os="ubuntu2204", pcluster_version="3.16.1", queues=[CPU])
    group = ec2.SecurityGroup(stack, "Service", vpc=network.vpc, allow_all_outbound=False)
    group.connections.allow_from(cluster, ec2.Port.tcp(5432))
    group.connections.allow_to(cluster, ec2.Port.tcp(22))
    rules = [rule["Properties"] for rule in resources(template_of(stack), "AWS::EC2::SecurityGroupIngress").values()]
    opened = {rule["FromPort"]: "NodeSecurityGroup" in json.dumps(rule["GroupId"]) for rule in rules}
    assert opened == {5432: False, 22: True}


def test_two_clusters_cannot_have_one_name_in_one_account_and_region(from_file):
    app = App()
    for id, env in (("A", EAST), ("B", EAST), ("Elsewhere", WEST)):
        from_file(Stack(app, id, env=env), cluster_name="one")
    from_file(Stack(Stage(app, "Stage"), "A", env=EAST), cluster_name="one")
    stack = Stack(app, "Anywhere")
    from_file(stack, cluster_name="two")
    from_file(NestedStack(stack, "Nested"), cluster_name="two", adopt=True)
    errors = synth_errors(app)
    assert errors.count("cluster-name") == 2
    assert "A/Cluster and B/Cluster are both named one" in errors
    assert "Anywhere/Cluster and Anywhere/Nested/Cluster are both named two" in errors


@pytest.mark.parametrize(
    ("env", "adopt", "words"), [(None, False, "cannot be deployed to the same"), (EAST, True, "adoption is refused")]
)
def test_a_namesake_only_warns_where_it_may_be_elsewhere_or_is_being_moved(from_file, env, adopt, words):
    app = App()
    from_file(Stack(app, "Old", env=env), cluster_name="one", removal_policy=RemovalPolicy.RETAIN)
    new = from_file(Stack(app, "New", env=env), cluster_name="one", adopt=adopt)
    assert any("Old/Cluster and New/Cluster" in each and words in each for each in synth_warnings(new))


def test_a_fraction_in_a_file_is_deployed_as_pcluster_would_read_it(from_file):
    assert queues_of(from_file(new_stack()))["cpu"]["ComputeResources"][0]["MaxCount"] == 2


@pytest.mark.parametrize("is_explicit", [True, False])
def test_stack_tags_reach_a_typed_cluster_below_its_own_and_no_cluster_from_a_file(from_file, is_explicit):
    app = App(context={"@aws-cdk/core:explicitStackTags": is_explicit})
    stack = Stack(app, "Stack", tags=dict.fromkeys(("top", "nested", "own", "removed", "other"), "top"))
    nested = NestedStack(stack, "Nested")
    typed, untyped = small_cluster(new_network(nested)), from_file(stack)
    nested.add_stack_tag("nested", "nested")
    Tags.of(typed).add("own", "own")
    Tags.of(typed).remove("removed")
    Tags.of(stack).add("excluded", "x", exclude_resource_types=["Custom::ParallelCluster"])
    Tags.of(app).add("stacks-only", "x", include_resource_types=["aws:cdk:stack"])
    Tags.of(stack).add("other", "x", include_resource_types=["AWS::S3::Bucket"])
    tags = {tag["Key"]: tag["Value"] for tag in config_of(typed)["Tags"]}
    assert tags == {"top": "top", "nested": "nested", "own": "own", "other": "top"}
    assert "Tags" not in config_of(untyped)


@pytest.mark.parametrize("default_strength", ["strong", "weak"])
def test_references_across_stacks_have_their_own_strength_whatever_the_default(default_strength):
    app = App(context={"@aws-cdk/core:defaultCrossStackReferences": default_strength})
    network = new_network(Stack(app, "Base"))
    data = LustreFileSystem(network.node.scope, "Data", network=network, storage_capacity_gib=1200)
    gpus = CapacityReservation(
        Stack(app, "Gpus"), "Gpus", network=network, instance_type="p5.48xlarge", instance_count=2
    )
    cluster = SlurmCluster(
        Stack(app, "Hpc"),
        "Cluster",
        network=network,
        os="ubuntu2204",
        pcluster_version="3.16.1",
        mounts={"/fsx": data},
        queues=[SlurmQueue(name="gpu", reservation=gpus)],
    )
    queue, (storage,) = queues_of(cluster)["gpu"], config_of(cluster)["SharedStorage"]
    networking = queue["Networking"]
    strong = [*networking["SubnetIds"], *networking["SecurityGroups"], storage["FsxLustreSettings"]["FileSystemId"]]
    weak = [queue["CapacityReservationTarget"]["CapacityReservationId"], networking["PlacementGroup"]["Name"]]
    assert [list(value) for value in strong + weak] == [["Fn::ImportValue"]] * 3 + [["Fn::GetStackOutput"]] * 2
    assert properties_of(cluster)["Fingerprints"] == [gpus.fingerprint]


def test_versions_live_side_by_side_each_on_its_own_layer_and_runtime():
    network = new_network()
    versions = {"3.14.2": "python3.12", "3.15.1": "python3.12", "3.16.1": "python3.12", "3.16.2": "python3.14"}
    for index, version in enumerate(versions):
        SlurmCluster(
            network.node.scope, f"C{index}", network=network, os="ubuntu2204", pcluster_version=version, queues=[CPU]
        )
    template = template_of(network)
    for index, (version, runtime) in enumerate(versions.items()):
        assert named(template, "AWS::Lambda::Function", f"C{index}")[1]["Runtime"] == runtime
        layer = named(template, "AWS::Lambda::LayerVersion", f"C{index}")[1]
        assert layer["Content"]["S3Key"] == f"parallelcluster/{version}/layers/aws-parallelcluster/lambda-layer.zip"


@pytest.mark.parametrize("by_aspect", [False, True])
def test_a_permissions_boundary_reaches_our_roles_and_pclusters(by_aspect):
    arn = "arn:aws:iam::111122223333:policy/boundary"
    stack = new_stack(permissions_boundary=None if by_aspect else PermissionsBoundary.from_arn(arn))
    cluster = small_cluster(new_network(stack))
    if by_aspect:
        iam.PermissionsBoundary.of(stack).apply(iam.ManagedPolicy.from_managed_policy_arn(stack, "Boundary", arn))
    roles = resources(template_of(stack), "AWS::IAM::Role").values()
    assert [role["Properties"]["PermissionsBoundary"] for role in roles] == [arn] * 3
    assert config_of(cluster)["Iam"] == {"PermissionsBoundary": arn}


def test_a_team_can_bring_its_own_roles_and_prefix():
    network = new_network()
    stack = Stack.of(network)
    nodes = iam.Role(stack, "NodeRole", assumed_by=iam.ServicePrincipal("ec2.amazonaws.com"))
    provider = iam.Role.from_role_arn(stack, "Provider", "arn:aws:iam::111122223333:role/deployer", mutable=False)
    cluster = small_cluster(
        network,
        head_node=HeadNode(role=nodes),
        queues=[SlurmQueue(name="cpu", instance_types=["c6i.xlarge"], role=nodes)],
        provider_role=provider,
        iam_resource_prefix="/team/hpc-",
    )
    s3.Bucket.from_bucket_name(stack, "Bucket", "datasets").grant_read(cluster)
    template, config = template_of(stack), config_of(cluster)
    name, role = named(template, "AWS::IAM::Role", "NodeRole")
    own = {"InstanceRole": {"Fn::GetAtt": [name, "Arn"]}}
    assert (config["HeadNode"]["Iam"], queues_of(cluster)["cpu"]["Iam"]) == (own, own)
    for policy in ("ClusterBootPolicy", "ClusterNodesGrants", "AmazonSSMManagedInstanceCore"):
        assert policy in json.dumps(role["ManagedPolicyArns"])
    assert config["Iam"] == {"ResourcePrefix": "/team/hpc-"}
    assert only(template, "AWS::Lambda::Function")["Properties"]["Role"] == "arn:aws:iam::111122223333:role/deployer"
    assert "deployer" not in json.dumps(
        [resources(template, f"AWS::IAM::{kind}") for kind in ("Policy", "ManagedPolicy")]
    )


def test_a_kept_cluster_keeps_what_it_needs_to_run():
    network = new_network()
    data = LustreFileSystem(network.node.scope, "Data", network=network, storage_capacity_gib=1200)
    cluster = small_cluster(network, mounts={"/fsx": data}, removal_policy=RemovalPolicy.RETAIN)
    s3.Bucket.from_bucket_name(cluster.node.scope, "Bucket", "datasets").grant_read(cluster)
    entries = template_of(cluster)["Resources"].items()
    deleted = {name for name, resource in entries if resource.get("DeletionPolicy", "Delete") == "Delete"}
    resource = only(template_of(cluster), "Custom::ParallelCluster")
    assert (resource["DeletionPolicy"], resource["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Delete")
    assert deleted
    assert all(name.startswith("ClusterProvider") and "Bucket" not in name for name in deleted), deleted


def test_logs_are_left_to_a_config_that_has_a_policy_for_them():
    kept = {"Monitoring": {"Logs": {"CloudWatch": {"DeletionPolicy": "Retain"}}}}
    assert [properties_of(small_cluster(overrides=each))["DeleteLogs"] for each in ({}, kept)] == [True, False]


def test_deletion_protection_guards_the_top_stack_too():
    stack = new_stack()
    cluster = small_cluster(new_network(NestedStack(stack, "Nested")), deletion_protection=True)
    assert properties_of(cluster)["DeletionProtection"] is True
    assert stack.termination_protection
