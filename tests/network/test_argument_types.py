"""Arguments of the wrong Python type, for the network and all that is built on it."""

import pytest
from aws_cdk import Fn, Size
from aws_cdk import aws_s3 as s3

from constructs_lib import (
    CapacityReservation,
    CapacityReservationGroup,
    ClusterNetwork,
    EfsMount,
    ImageComponent,
    ImageCopy,
    ImagePipeline,
    LustreFileSystem,
    OpenZfsFileSystem,
    ParentImage,
    RootSquash,
)
from tests.synth import new_network, resources, synth_errors, template_of

LIST_TOKEN = Fn.split(",", Fn.import_value("List"))
GPUS = {"instance_type": "p5.48xlarge", "instance_count": 2}
POOL = {"group_arn": "arn", "instance_types": ["p5.48xlarge"], "instance_count": 2, "availability_zones": ["use1-az4"]}


@pytest.fixture(scope="module")
def calls():
    """Calls by name, each with the good arguments that it needs."""
    network = new_network()
    stack, inside = network.node.scope, {"network": network}

    def construct(make, **good):
        return lambda **bad: make(stack, f"C{len(stack.node.children)}", **(good | bad))

    lustre = construct(LustreFileSystem, **inside, storage_capacity_gib=1200)
    reservation = construct(CapacityReservation, **inside, **GPUS)
    bucket = s3.Bucket.from_bucket_name(stack, "Bucket", "datasets")
    return {
        "network": construct(ClusterNetwork, availability_zone="use1-az4"),
        "from_vpc": construct(ClusterNetwork.from_vpc, vpc=network.vpc),
        "lustre": lustre,
        "imported": construct(LustreFileSystem.from_file_system_id, file_system_id="fs-0123456789abcdef0"),
        "link": lambda **bad: lustre().link_bucket(**{"bucket": bucket, "path": "/a", **bad}),
        "openzfs": construct(OpenZfsFileSystem, **inside),
        "efs": EfsMount,
        "squash": RootSquash,
        "reservation": reservation,
        "notify": reservation().notify,
        "group": construct(CapacityReservationGroup),
        "pool": construct(CapacityReservationGroup.from_group_arn, **POOL),
        "pipeline": construct(ImagePipeline, **inside, os="ubuntu2204", pcluster_version="3.16.1"),
        "copy": ImageCopy,
        "parent": lambda **bad: ParentImage.from_ami("ami-0123abcd", **bad),
        "script": lambda **bad: ImageComponent.script(__file__, **bad),
        "managed": lambda **bad: ImageComponent.aws_managed("agent", **bad),
    }


def cases(value, names):
    return [pytest.param(*name.split("."), value, id=f"{name}-{type(value).__name__}") for name in names.split()]


LISTS = """
    network.additional_zones from_vpc.subnets squash.trusted_nids group.reservations pool.instance_types
    pool.availability_zones pipeline.components pipeline.test_instance_types pipeline.copies copy.account_ids
    script.arguments
"""
CONSTRUCTS = """
    from_vpc.vpc from_vpc.public_subnet lustre.network lustre.kms_key lustre.root_squash imported.security_group
    link.bucket openzfs.kms_key efs.file_system notify.topic pipeline.pcluster_layer managed.parameters
"""
SWITCHES = """
    network.isolated from_vpc.isolated lustre.efa imported.efa link.auto_export openzfs.high_availability
    reservation.placement_group pipeline.check_containers parent.has_driver
"""


@pytest.mark.parametrize(
    ("call", "name", "value"),
    [
        *cases(LIST_TOKEN, LISTS),
        *cases("an-id", LISTS + CONSTRUCTS),
        *cases("false", SWITCHES),
        *cases(None, "from_vpc.vpc lustre.network reservation.network pipeline.network"),
        *cases(None, "lustre.efa link.bucket notify.topic"),
        *cases(30, "network.flow_log_retention reservation.instance_platform"),
    ],
)
def test_it_is_named_with_its_fix(calls, call, name, value):
    with pytest.raises(TypeError, match=rf"^\[.+\] {name} is .+\. Give "):
        calls[call](**{name: value})


def test_a_size_stands_for_its_gib():
    network = new_network()
    LustreFileSystem(network, "Data", network=network, storage_capacity_gib=Size.gibibytes(4800))
    OpenZfsFileSystem(network, "Home", network=network, storage_capacity_gib=Size.tebibytes(1))
    file_systems = resources(template_of(network), "AWS::FSx::FileSystem").values()
    assert sorted(each["Properties"]["StorageCapacity"] for each in file_systems) == [1024, 4800]


def test_a_size_is_judged_as_a_number_is():
    network = new_network()
    LustreFileSystem(network, "Data", network=network, storage_capacity_gib=Size.tebibytes(4))
    OpenZfsFileSystem(network, "Home", network=network, storage_capacity_gib=Size.mebibytes(512))
    errors = synth_errors(network)
    assert "4096 GiB is not a size" in errors
    assert "storage_capacity_gib is 0.5" in errors
