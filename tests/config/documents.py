"""Valid documents, the facts beside them, and a short way to change one."""

import copy
from functools import cache
from pathlib import Path

import yaml

from constructs_lib.config.facts import Facts, ImageFacts, ReservationFacts, SubnetFacts

CASES = Path(__file__).parent / "cases"
EVERYTHING = Path(__file__).parent / "samples" / "everything.yaml"
WITH_BATCH = EVERYTHING.with_name("batch.yaml")
TOKEN = "${Token[TOKEN.12]}"
LIST_TOKEN = ["#{Token[TOKEN.13]}"]
NUMBER_TOKEN = -1.8881545897087626e289
REMOVED = object()


def reservation(label, **facts):
    usual = {"instance_type": "p5.48xlarge", "instance_count": 4, "zone": "us-east-1a", "platform": "Linux/UNIX"}
    return ReservationFacts(label=label, **(usual | facts))


def image(label, **facts):
    usual = {"os": "ubuntu2204", "architecture": "x86_64", "root_volume_gib": 112, "driver": "open"}
    return ImageFacts(label=label, **(usual | facts))


FACTS = Facts(
    cluster_name="training",
    subnets={
        "subnet-0000000a": SubnetFacts(zone="us-east-1a"),
        "subnet-0000000b": SubnetFacts(zone="us-east-1b"),
        "subnet-0000000c": SubnetFacts(zone="us-east-1a", assigns_public_ips=True),
    },
    reservations={"cr-0000000a": reservation("Gpus", capacity_block=False)},
    images={
        "ami-0000000a": image("Open"),
        "ami-0000000b": image("Proprietary", driver="proprietary"),
        "ami-0000000c": image("Arm", architecture="arm64"),
        "ami-0000000d": image("Noble", os="ubuntu2404"),
    },
)


@cache
def _parsed(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def changed(changes=(), base=EVERYTHING):
    """A valid document with values set or REMOVED, each by a dotted path such as ``SharedStorage.0.Name``."""
    document = copy.deepcopy(_parsed(base))
    for dotted, value in dict(changes).items():
        *parents, last = (int(key) if key.isdigit() else key for key in dotted.split("."))
        section = document
        for key in parents:
            section = section[key] if isinstance(key, int) else section.setdefault(key, {})
        if value is REMOVED:
            del section[last]
        else:
            section[last] = copy.deepcopy(value)
    return document


def walk(value, path=()):
    """Every path in a document with its value, the root first."""
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(item, (*path, key))
