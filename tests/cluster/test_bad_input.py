"""Each mistake fails the synth with the construct, the value and the fix, and hides none of the others."""

import pytest
from aws_cdk import Duration, Tags
from aws_cdk import aws_ec2 as ec2

from constructs_lib import (
    CapacityReservation,
    ClusterImage,
    ClusterNetwork,
    HeadNode,
    ImagePipeline,
    LoginPool,
    LustreFileSystem,
    NodeScript,
    SlurmCluster,
    SlurmQueue,
    silence_rule,
)
from tests.example import example, queues_of, small_cluster
from tests.synth import new_network, new_stack, synth_errors, synth_warnings


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    built = example()
    stack, cluster = built.stack, built.cluster
    elsewhere = CapacityReservation.from_reservation_id(
        stack,
        "Elsewhere",
        reservation_id="cr-0123456789abcdef0",
        instance_type="g5.xlarge",
        instance_count=2,
        availability_zone="use1-az6",
    )
    for queue in (
        SlurmQueue(name="greedy", reservation=built.gpus, max_count=3),
        SlurmQueue(name="far", reservation=elsewhere),
        SlurmQueue(name="slow", instance_types=["g4dn.xlarge"], efa=True),
        SlurmQueue(name="arm", instance_types=["c7g.xlarge"]),
        SlurmQueue(name="Bad_Name", instance_types=["c6i.xlarge"]),
        SlurmQueue(name="inference-gpu", instance_types=["c6i.xlarge"]),
        SlurmQueue(name="cramped", instance_types=["c6i.xlarge"], root_volume_gib=50),
        SlurmQueue(name="empty"),
        SlurmQueue(name="torn", reservation=elsewhere, instance_types=["g6.xlarge"]),
        SlurmQueue(name="wordy", instance_types=["c6i.xlarge"], max_count="many"),
    ):
        cluster.add_queue(queue)
    cluster.add_overrides({"Scheduling": {"SlurmSettings": {"ScaledownIdleTime": 5}}})
    cluster.add_overrides("Imds: {}")
    other = ClusterNetwork(stack, "Other", availability_zone="use1-az4")
    cluster.add_mount("/far", LustreFileSystem(stack, "Far", network=other, storage_capacity_gib=3600))

    scripts = tmp_path_factory.mktemp("scripts")
    (scripts / "windows.sh").write_bytes(b"#!/bin/bash\r\n")
    (scripts / "bare.sh").write_text("echo\n")
    head_node = HeadNode(
        image=built.images.image, scripts=[NodeScript(scripts / name) for name in ("windows.sh", "bare.sh", "no.sh")]
    )
    SlurmCluster(
        stack,
        "Second",
        network=built.network,
        cluster_name="9 lives",
        os="ubuntu2004",
        pcluster_version="3.9.0",
        head_node=head_node,
        stop_fleet=True,
    )
    SlurmCluster(stack, "Third", network=built.network, cluster_name="Stack")
    arm = ClusterImage.from_ami("ami-12345678", os="ubuntu2204", pcluster_version="3.16.1", architecture="arm64")
    SlurmCluster(stack, "Fourth", image=arm, queues=[SlurmQueue(name="x86", instance_types=["c6i.xlarge"])])
    queues = [SlurmQueue(name=kind, instance_types=[f"{kind}.xlarge"]) for kind in ("c7g", "c6i")]
    SlurmCluster(stack, "Fifth", pcluster_version="3.16.1", queues=queues, login_pools=[LoginPool()])
    # One entry for each error, on one line.
    return [" ".join(f"[Stack{entry}".split()) for entry in synth_errors(stack).split("[Stack")[1:]]


@pytest.mark.parametrize(
    "words",
    [
        ("[Stack/Far]", "3600", "2400 or 4800"),
        ("[Stack/Cluster]", "Stack/Gpus", "4", "7"),
        ("[Stack/Cluster]", "Stack/Elsewhere", "use1-az6", "use1-az4"),
        ("[Stack/Cluster]", "g4dn.xlarge", "EFA"),
        ("[Stack/Cluster]", "c7g.xlarge", "arm64", "x86_64"),
        ("[Stack/Cluster]", "Bad_Name"),
        ("[Stack/Cluster]", "inference-gpu", "name"),
        ("[Stack/Cluster]", "cramped", "50"),
        ("[Stack/Cluster]", "The queue empty has no nodes"),
        ("[Stack/Cluster]", "torn", "g6.xlarge", "Leave instance_types out"),
        ("[Stack/Cluster]", "MaxCount", "many"),
        ("[Stack/Cluster]", "ScaledownIdleTime", "Did you mean ScaledownIdletime"),
        ("[Stack/Cluster]", "Give a dict"),
        ("[Stack/Cluster]", "Stack/Far is in the network Stack/Other"),
        ("[Stack/Second]", "9 lives"),
        ("[Stack/Second]", "ubuntu2004", "ubuntu2204"),
        ("[Stack/Second]", "3.9.0", "3.16"),
        ("[Stack/Second]", "The head node's image can never change", "from_ami"),
        ("[Stack/Second]", "stop_fleet", "'when-idle'"),
        ("[Stack/Second]", "SlurmQueues"),
        ("[Stack/Second/Boot]", "windows.sh", "LF"),
        ("[Stack/Second/Boot]", "bare.sh", "#!/bin/bash"),
        ("[Stack/Second/Boot]", "no.sh", "is not a file"),
        ("[Stack/Third]", "no os and no pcluster_version"),
        ("[Stack/Third]", "both named Stack"),
        ("[Stack/Fourth]", "its image ami-12345678 is arm64", "c6i.xlarge"),
        ("[Stack/Fifth]", "as is c7g.xlarge in queue 'c7g'", "c6i.xlarge"),
    ],
    ids=lambda words: words[1],
)
def test_one_synth_reports_it(errors, words):
    assert any(all(word in entry for word in words) for entry in errors), "\n".join(errors)


def test_a_missing_network_or_os_is_not_reported_again_as_keys(errors):
    rules = {entry.split()[2] for entry in errors if entry.startswith("[Stack/Fifth]")}
    assert rules == {"cluster-network", "cluster-platform", "architecture"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"image": "ami-12345678"}, "image is .*ami-12345678.* ClusterImage.from_ami"),
        ({"queues": SlurmQueue(name="cpu")}, "queues is of the type SlurmQueue. Give a list"),
        ({"queues": ["cpu"]}, "Give a SlurmQueue"),
        ({"mounts": []}, "Give a dict"),
        ({"head_node": "m6i.large"}, "Give a HeadNode"),
        ({"deletion_protection": "True", "accept_home_loss": "false"}, "accept_home_loss is .* deletion_protection is"),
        ({"suppress_validators": "KeyPairValidator"}, "Give a list"),
        ({"log_removal_policy": "DESTROY"}, "Give a RemovalPolicy"),
    ],
)
def test_an_argument_of_the_wrong_type_raises_at_once_with_the_fix(arguments, words):
    with pytest.raises(TypeError, match=rf"\[Stack/Cluster\] .*{words}"):
        small_cluster(**arguments)


@pytest.mark.parametrize("construct", [SlurmCluster, LustreFileSystem, CapacityReservation, ImagePipeline])
def test_a_vpc_is_not_taken_for_a_network(construct):
    stack = new_stack()
    required = {
        LustreFileSystem: {"storage_capacity_gib": 1200},
        CapacityReservation: {"instance_type": "g5.xlarge", "instance_count": 1},
        ImagePipeline: {"os": "ubuntu2204", "pcluster_version": "3.16.1"},
    }
    vpc = ec2.Vpc.from_vpc_attributes(stack, "Vpc", vpc_id="vpc-1", availability_zones=["us-east-1a"])
    with pytest.raises(TypeError, match=r"ClusterNetwork\.from_vpc"):
        construct(stack, "Thing", network=vpc, **required.get(construct, {}))


def test_a_queue_takes_no_text_for_a_switch_or_a_reservation():
    with pytest.raises(TypeError, match=r"from_reservation_id.* spot is"):
        SlurmQueue(name="gpu", reservation="cr-0123456789abcdef0", spot="false")


def test_an_official_image_must_be_the_clusters_own():
    image = ClusterImage.official(os="alinux2023", pcluster_version="3.16.1")
    cluster = small_cluster(queues=[SlurmQueue(name="cpu", instance_types=["c6i.xlarge"], image=image)])
    assert "is for alinux2023 and pcluster 3.16.1, but the cluster is on ubuntu2204" in synth_errors(cluster)


def test_the_owner_tag_needs_one_of_the_forty_places():
    cluster = small_cluster()
    for number in range(40):
        Tags.of(cluster).add(f"tag{number}", "x")
    assert "at most 39" in synth_errors(cluster)


def test_what_is_new_or_doubtful_only_warns():
    cluster = small_cluster(
        pcluster_version="3.16.7",
        head_node=HeadNode(boot_timeout=Duration.hours(1)),
        queues=[SlurmQueue(name="new", instance_types=["c99i.xlarge"])],
    )
    warnings = "\n".join(synth_warnings(cluster))
    for value in ("3.16.7", "c99i.xlarge", "boot_timeout is 60 minutes"):
        assert value in warnings


def test_a_rule_can_be_silenced_by_its_id_for_one_scope():
    def cluster_with_lustre():
        network = new_network()
        data = LustreFileSystem(network.node.scope, "Data", network=network, storage_capacity_gib=3600)
        return small_cluster(network, mounts={"/fsx": data}), data

    cluster, data = cluster_with_lustre()
    silence_rule(cluster, "lustre-capacity", reason="not this construct's")
    assert "lustre-capacity" in synth_errors(cluster)
    cluster, data = cluster_with_lustre()
    silence_rule(data.node.scope, "lustre-capacity", reason="FSx offers it now")
    assert "cpu" in queues_of(cluster)
