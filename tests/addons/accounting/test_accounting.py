import json
from pathlib import Path

import pytest
from aws_cdk import App, CfnParameter, RemovalPolicy, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_kms as kms
from aws_cdk import aws_rds as rds
from aws_cdk import aws_secretsmanager as secretsmanager

from constructs_lib import AccountingDatabase, ClusterNetwork, SlurmAccounting, SlurmCluster, SlurmQueue
from constructs_lib.addons import accounting
from tests.example import config_of, properties_of, small_cluster
from tests.image import throwaway_root
from tests.synth import new_stack, only, resources, synth_errors, template_of

SECRET = "arn:aws:secretsmanager:us-east-1:111111111111:secret:slurm-AbCdEf"
PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


def two_zones(stack=None, **options):
    zones = {"availability_zone": "use1-az4", "additional_zones": ["use1-az6", "use1-az1"]}
    return ClusterNetwork(stack or new_stack(), "Network", **zones, **options)


def kept(template):
    found = template["Resources"].values()
    return sorted(each["Type"] for each in found if each.get("DeletionPolicy", "Delete") != "Delete")


def existing(stack, id="Existing", **changes):
    secret = secretsmanager.Secret.from_secret_complete_arn(stack, f"{id}Secret", SECRET)
    attributes = {"host": "db.example.com", "user_name": "admin", "password_secret": secret}
    return AccountingDatabase.from_attributes(stack, id, **(attributes | changes))


@pytest.fixture(scope="module")
def one_line():
    cluster = small_cluster(two_zones(isolated=True))
    SlurmAccounting(cluster.node.scope, "Accounting", cluster=cluster)
    return template_of(cluster)


def test_one_line_wires_the_database_and_the_cluster_waits_until_it_can_be_reached(one_line):
    cluster = only(one_line, "Custom::ParallelCluster")
    slurm = cluster["Properties"]["ClusterConfiguration"]["Scheduling"]["SlurmSettings"]
    (database,), (secret,) = (
        resources(one_line, "AWS::RDS::DBCluster"),
        resources(one_line, "AWS::SecretsManager::Secret"),
    )
    assert slurm["Database"] == {
        "Uri": {"Fn::Join": ["", [{"Fn::GetAtt": [database, "Endpoint.Address"]}, ":3306"]]},
        "UserName": "slurm",
        "PasswordSecretArn": {"Ref": secret},
    }
    assert slurm["CustomSlurmSettings"] == [{"AccountingStorageTRES": "gres/gpu"}]
    rules = resources(one_line, "AWS::EC2::SecurityGroupIngress")
    (rule,) = [name for name, each in rules.items() if each["Properties"].get("FromPort") == 3306]
    assert {rule, *resources(one_line, "AWS::RDS::DBInstance")} <= set(cluster["DependsOn"])
    assert ".secretsmanager" in json.dumps(resources(one_line, "AWS::EC2::VPCEndpoint"))


def test_the_secret_is_a_bare_password_and_tls_is_required(one_line):
    generator = only(one_line, "AWS::SecretsManager::Secret")["Properties"]["GenerateSecretString"]
    assert generator == {"ExcludePunctuation": True, "PasswordLength": 32}
    assert (
        only(one_line, "AWS::RDS::DBClusterParameterGroup")["Properties"]["Parameters"]["require_secure_transport"]
        == "ON"
    )


def test_no_release_may_move_the_engine_or_an_id(one_line):
    database = only(one_line, "AWS::RDS::DBCluster")["Properties"]
    assert (database["EngineVersion"], database["MasterUsername"]) == ("8.0.mysql_aurora.3.10.5", "slurm")
    assert (database["StorageEncrypted"], database["BackupRetentionPeriod"]) == (True, 30)
    assert only(one_line, "AWS::RDS::DBInstance")["Properties"]["AutoMinorVersionUpgrade"] is False
    assert sorted(name for name in one_line["Resources"] if name.startswith("Accounting")) == [
        "AccountingDatabase4284BBE7",
        "AccountingDatabaseParametersBDB9ADF2",
        "AccountingDatabasePassword3111231B",
        "AccountingDatabaseSecurityGroup2D939DAC",
        "AccountingDatabaseServersFromNodesMysqlC8C08BFA",
        "AccountingDatabaseSubnetsF317B789",
        "AccountingDatabaseWriter45937DA9",
    ]


def test_it_is_kept_with_all_that_it_stands_on_and_nothing_else(one_line):
    assert kept(one_line) == [
        *("AWS::EC2::SecurityGroup", "AWS::EC2::Subnet", "AWS::EC2::Subnet", "AWS::EC2::VPC"),
        *("AWS::RDS::DBCluster", "AWS::RDS::DBClusterParameterGroup", "AWS::RDS::DBInstance"),
        *("AWS::RDS::DBSubnetGroup", "AWS::SecretsManager::Secret"),
    ]
    database = only(one_line, "AWS::RDS::DBCluster")
    assert (database["DeletionPolicy"], database["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Retain")


def test_with_the_destroy_policy_nothing_is_kept():
    network = two_zones()
    options = {"removal_policy": RemovalPolicy.DESTROY, "engine_version": "8.4.mysql_aurora.8.4.8"}
    template = template_of(AccountingDatabase(network.node.scope, "Database", network=network, **options))
    assert kept(template) == []
    assert only(template, "AWS::RDS::DBClusterParameterGroup")["Properties"]["Family"] == "aurora-mysql8.4"


def test_the_data_stack_is_the_same_with_or_without_a_cluster():
    def data_resources(with_cluster):
        app = App()
        network = two_zones(Stack(app, "Data"))
        database = AccountingDatabase(network.node.scope, "Database", network=network)
        if with_cluster:
            stack = Stack(app, "Cluster")
            queues = [SlurmQueue(name="cpu", instance_types=["c6i.large"])]
            cluster = SlurmCluster(
                stack, "C", network=network, os="ubuntu2204", pcluster_version="3.16.1", queues=queues
            )
            SlurmAccounting(stack, "Accounting", cluster=cluster, database=database)
            assert (
                "Fn::ImportValue" in config_of(cluster)["Scheduling"]["SlurmSettings"]["Database"]["PasswordSecretArn"]
            )
        return template_of(database)["Resources"]

    assert data_resources(with_cluster=True) == data_resources(with_cluster=False)


def test_an_existing_database_has_its_group_opened_its_key_granted_and_its_certificate_checked(tmp_path):
    cluster = small_cluster()
    stack, bundle = cluster.node.scope, tmp_path / "rds.pem"
    bundle.write_text(PEM)
    key = kms.Key.from_key_arn(stack, "Key", "arn:aws:kms:us-east-1:111111111111:key/1")
    database = existing(
        stack,
        port=CfnParameter(stack, "Port", type="Number").value_as_number,
        security_group=ec2.SecurityGroup.from_security_group_id(stack, "Group", "sg-0123456789abcdef0"),
        password_secret=secretsmanager.Secret.from_secret_attributes(
            stack, "S", secret_complete_arn=SECRET, encryption_key=key
        ),
    )
    SlurmAccounting(stack, "Accounting", cluster=cluster, database=database, database_name="jobs", ca_bundle=bundle)

    template = template_of(cluster)
    assert config_of(cluster)["Scheduling"]["SlurmSettings"]["Database"] == {
        "Uri": {"Fn::Join": ["", ["db.example.com:", {"Ref": "Port"}]]},
        **{"UserName": "admin", "PasswordSecretArn": SECRET, "DatabaseName": "jobs"},
    }
    rules = [each["Properties"] for each in resources(template, "AWS::EC2::SecurityGroupIngress").values()]
    assert [rule["FromPort"] for rule in rules if rule["GroupId"] == "sg-0123456789abcdef0"] == [{"Ref": "Port"}]
    assert any("Grants" in name and "kms:Decrypt" in str(each) for name, each in template["Resources"].items())
    assert properties_of(cluster)["HeadNodeScripts"][0]["Args"] == ["rds.pem"]
    assert (kept(template), resources(template, "AWS::RDS::DBCluster")) == ([], {})


def test_every_mistake_is_listed():
    cluster = small_cluster(cluster_name="a" * 41)
    stack = cluster.node.scope
    SlurmAccounting(stack, "Accounting", cluster=cluster)
    SlurmAccounting(
        stack, "Again", cluster=cluster, database=existing(stack, host="db:3306", port=0), ca_bundle=__file__ + "x"
    )
    SlurmAccounting(stack, "Text", cluster=cluster, database="db.example.com")
    elsewhere = two_zones(Stack(stack.node.root, "Other"))
    bad = {"engine_version": "5.7", "max_capacity_acu": 0, "backup_retention_days": 36}
    far = AccountingDatabase(elsewhere.node.scope, "Far", network=elsewhere, **bad)
    SlurmAccounting(stack, "Far", cluster=cluster, database=far, ca_bundle=accounting.__file__)
    for id, secret in {
        "Json": rds.DatabaseSecret(stack, "A", username="admin"),
        "Hash": secretsmanager.Secret(stack, "B"),
        "Partial": secretsmanager.Secret.from_secret_name_v2(stack, "C", "slurm"),
        "Plain": "hunter2",
    }.items():
        existing(stack, id, password_secret=secret)

    errors = synth_errors(cluster)
    for text in (
        *("Aurora needs subnets in two zones", "additional_zones", "the limit with Slurm accounting"),
        *("accounting-twice", "Give a DNS name alone", "port is 0", "is not a file", "holds no PEM certificate"),
        *("accounting-database", "accounting-engine", "accounting-capacity", "accounting-backups", "another VPC"),
        *("holds JSON", "may generate a #", "last six characters", "is not a Secrets Manager secret"),
    ):
        assert text in errors
    assert "hunter2" not in errors


def test_the_trust_script_restarts_slurmdbd_once_can_be_undone_and_spares_a_setting_of_the_users(tmp_path):
    root = throwaway_root.Root(throwaway_root.copy_tools(tmp_path / "tools"), tmp_path / "root")
    config, before = "/opt/slurm/etc/slurmdbd.conf", "include slurm_parallelcluster_slurmdbd.conf"
    script = Path(accounting.__file__).with_name("trust-database.sh").read_text()
    root.plant({config: before, "/scripts/trust": script, "/scripts/-my $ca.pem": PEM})
    root.stub("systemctl")
    root.stub("sacctmgr")
    root.link("/opt/slurm/bin/sacctmgr", "/stubs/sacctmgr")
    run = "cd /scripts; NODE_SCRIPT_UNDO=/undo bash trust '-my $ca.pem'"

    root.run_twice(run)
    assert (root / config).read_text().split("\n") == [
        before,
        "StorageParameters=SSL_CA=/opt/slurm/etc/database-ca.pem",
        "",
    ]
    assert (root / "/opt/slurm/etc/database-ca.pem").read_text() == PEM
    assert root.calls() == ["systemctl restart slurmdbd", "sacctmgr show clusters"]

    assert root.run("bash /undo").returncode == 0
    assert [path.name for path in (root / "/opt/slurm/etc").iterdir()] == ["slurmdbd.conf"]
    assert (root / config).read_text() == f"{before}\n"

    root.plant({config: "StorageParameters=SSL_CERT=/mine\n"})
    assert "has StorageParameters already" in root.run(run).stderr
    assert (root / config).read_text() == "StorageParameters=SSL_CERT=/mine\n"
