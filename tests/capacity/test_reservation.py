import pytest
from aws_cdk import Fn, RemovalPolicy, Tags
from aws_cdk import aws_ec2 as ec2

from constructs_lib import CapacityReservation
from tests.synth import new_network, new_stack, only, resources, synth_errors, synth_warnings, template_of


def reservation(id="Gpus", zone="use1-az4", **arguments):
    network = new_network(zone=zone)
    arguments = {"instance_type": "p4de.24xlarge", "instance_count": 4, **arguments}
    return CapacityReservation(network.node.scope, id, network=network, **arguments)


def test_an_efa_type_is_reserved_in_a_group_and_neither_has_tags_that_could_replace_it():
    gpus = reservation(instance_type=ec2.InstanceType("p4de.24xlarge"))
    Tags.of(gpus.node.root).add("team", "vision")
    template = template_of(gpus)
    ((name, group),) = resources(template, "AWS::EC2::PlacementGroup").items()
    assert group["Properties"] == {"Strategy": "cluster"}
    resource = only(template, "AWS::EC2::CapacityReservation")
    assert resource["Properties"].pop("PlacementGroupArn")["Fn::Join"][1][-1] == {"Ref": name}
    assert resource["Properties"] == {
        "AvailabilityZoneId": "use1-az4",
        "EndDateType": "unlimited",
        "InstanceCount": 4,
        "InstanceMatchCriteria": "targeted",
        "InstancePlatform": "Linux/UNIX",
        "InstanceType": "p4de.24xlarge",
    }
    assert resource["DeletionPolicy"] == "Delete"


def test_a_type_without_efa_gets_no_group():
    template = template_of(reservation(zone="us-east-1b", instance_type="g5.xlarge"))
    assert not resources(template, "AWS::EC2::PlacementGroup")
    assert only(template, "AWS::EC2::CapacityReservation")["Properties"]["AvailabilityZone"] == "us-east-1b"


def test_a_reservation_that_moves_to_another_zone_gets_a_new_group():
    one, other = (template_of(reservation(zone=zone)) for zone in ("use1-az4", "use1-az6"))
    assert resources(one, "AWS::EC2::PlacementGroup").keys().isdisjoint(resources(other, "AWS::EC2::PlacementGroup"))


def test_a_kept_reservation_keeps_its_group():
    template = template_of(reservation(removal_policy=RemovalPolicy.RETAIN))
    assert only(template, "AWS::EC2::PlacementGroup")["DeletionPolicy"] == "Retain"


@pytest.mark.parametrize("instance_type", ["p9.48xlarge", Fn.import_value("Type")], ids=["new", "token"])
def test_an_unknown_type_is_asked_to_settle_its_group(instance_type):
    for choice in (None, False):
        said = "".join(synth_warnings(reservation(instance_type=instance_type, placement_group=choice)))
        assert ("placement_group=True or False" in said) == (choice is None)


@pytest.mark.parametrize(
    ("change", "is_replaced"),
    [
        ({"instance_count": 8}, False),
        ({"instance_type": "p5.48xlarge"}, True),
        ({"zone": "use1-az6"}, True),
        ({"placement_group": False}, True),
        ({"id": "Renamed"}, True),
    ],
)
def test_the_fingerprint_follows_what_replaces_it(change, is_replaced):
    assert (reservation(**change).fingerprint != reservation().fingerprint) == is_replaced


def test_an_import_deploys_only_its_alerts_and_checks_what_it_is_told():
    stack = new_stack()
    imported = CapacityReservation.from_reservation_id(
        stack, "Gpus", reservation_id="r-123", instance_type="p4de", instance_count=0, availability_zone="east"
    )
    assert imported.node.children == [imported.alerts]
    errors = synth_errors(stack)
    for expected in ("r-123", "is not a reservation's id", "p4de", "instance_count is 0", "not an Availability Zone"):
        assert expected in errors
