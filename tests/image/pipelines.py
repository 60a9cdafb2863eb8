"""What the image tests share."""

import yaml

from constructs_lib import ImagePipeline
from tests.synth import new_network, resources

OWN_FIRST = ["preflight", "parallelcluster", "containers"]
OWN_LAST = ["hold", "scrub", "verify"]

# The cookbook's `nvidia` attributes for the last branch that runs P3 and G3, from NVIDIA's own local installers.
PROPRIETARY_ON_3_16 = {
    "enabled": "yes",
    "kernel_open": "false",
    "driver_version": "580.126.20",
    "driver_base_url": "https://developer.download.nvidia.com/compute/nvidia-driver/580.126.20/local_installers",
    "cuda": {
        "version": "13.0.2",
        "driver_version_suffix": "580.95.05",
        "base_url": "https://developer.download.nvidia.com/compute/cuda/13.0.2/local_installers",
    },
}


def new_pipeline(network=None, id="Images", scope=None, **arguments):
    network = network or new_network()
    defaults = {"os": "ubuntu2204", "pcluster_version": "3.16.1"}
    return ImagePipeline(scope or network.node.scope, id, network=network, **defaults | arguments)


def properties(template, id_prefix):
    """The properties of the one resource whose logical id is this prefix and CDK's eight-digit suffix."""
    (found,) = (each for name, each in template["Resources"].items() if name[:-8] == id_prefix)
    return found["Properties"]


def steps(template, pipeline="Images"):
    """The recipe's components in order: the properties of each that the stack declares, or else its ARN."""
    arns = [step["ComponentArn"] for step in properties(template, f"{pipeline}Recipe")["Components"]]
    return [template["Resources"][arn["Ref"]]["Properties"] if "Ref" in arn else arn for arn in arns]


def step_names(template, pipeline="Images"):
    return [step["Name"].split("-")[-2] if "Name" in step else step for step in steps(template, pipeline)]


def flat(value):
    """A template's string, with each intrinsic function in it reduced to a word."""
    match value:
        case str():
            return value
        case {"Fn::Join": [separator, parts]}:
            return separator.join(map(flat, parts))
        case {"Ref": name}:
            return name
        case {"Fn::Sub": text}:
            return text
    return "INTRINSIC"


def documents(template, kind):
    inline = (each["Properties"].get("Data") for each in resources(template, f"AWS::ImageBuilder::{kind}").values())
    return [yaml.safe_load(flat(data)) for data in inline if data]


def script_of(document):
    (script,) = document["phases"][0]["steps"][-1]["inputs"]["commands"]
    return script


def scripts(template, pipeline="Images"):
    """The text that each inline component hands to Bash, by the component's name."""
    loaded = [yaml.safe_load(flat(step["Data"])) for step in steps(template, pipeline) if "Data" in step]
    return {document["name"]: script_of(document) for document in loaded}
