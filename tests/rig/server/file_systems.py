"""FSx for Lustre and for OpenZFS: records, each with a network interface in its subnet and groups."""

import json

from ministack import app
from ministack.core import iam_actions, router
from ministack.core.responses import error_response_json, json_response
from ministack.services import ec2

from ..account import ACCOUNT, REGION
from .ec2_api import find
from .network import add_interface, remove_interfaces
from .support import AwsError, arn, new_id, resource_type, tag_list

LUSTRE_PORT = 988
CONFIGURATIONS = {"LUSTRE": "LustreConfiguration", "OPENZFS": "OpenZFSConfiguration"}
_file_systems, _volumes, _links = {}, {}, {}


def _check_lustre_port(group_ids):
    groups = [find(ec2._security_groups, group_id, "InvalidGroup.NotFound") for group_id in group_ids]
    rules = [rule for group in groups for rule in group["IpPermissions"]]
    if not any(str(rule["IpProtocol"]) == "-1" or rule["FromPort"] <= LUSTRE_PORT <= rule["ToPort"] for rule in rules):
        message = f"The provided security groups do not permit Lustre LNET network traffic on port {LUSTRE_PORT}"
        raise AwsError("InvalidNetworkSettings", message)


def create(props, name=None):
    kind, group_ids = props["FileSystemType"], props.get("SecurityGroupIds", [])
    if kind == "LUSTRE":
        _check_lustre_port(group_ids)
    file_system_id = new_id("fs")
    interfaces = [add_interface(file_system_id, subnet_id, group_ids) for subnet_id in props["SubnetIds"]]
    generated = {"MountName": file_system_id[-8:]} if kind == "LUSTRE" else {"RootVolumeId": new_id("fsvol")}
    _file_systems[file_system_id] = {
        "FileSystemId": file_system_id,
        "FileSystemType": kind,
        "OwnerId": ACCOUNT,
        "Lifecycle": "AVAILABLE",
        "VpcId": interfaces[0]["VpcId"],
        "SubnetIds": props["SubnetIds"],
        "NetworkInterfaceIds": [interface["NetworkInterfaceId"] for interface in interfaces],
        "DNSName": f"{file_system_id}.fsx.{REGION}.amazonaws.com",
        "ResourceARN": arn("fsx", f"file-system/{file_system_id}"),
        CONFIGURATIONS[kind]: generated,
    }
    if volume_id := generated.get("RootVolumeId"):
        _volumes[volume_id] = {
            "VolumeId": volume_id,
            "FileSystemId": file_system_id,
            "VolumeType": kind,
            "Name": "fsx",
            "Lifecycle": "AVAILABLE",
            "OpenZFSConfiguration": {"VolumePath": "/fsx"},
        }
    return _apply(file_system_id, props)


def _apply(file_system_id, props):
    file_system = _file_systems[file_system_id]
    key = CONFIGURATIONS[props["FileSystemType"]]
    file_system[key].update(props.get(key, {}))
    file_system.update(StorageCapacity=int(props.get("StorageCapacity", 0)), Tags=tag_list(props.get("Tags")))
    attributes = {
        "Id": file_system_id,
        "DNSName": file_system["DNSName"],
        "ResourceARN": file_system["ResourceARN"],
        "LustreMountName": file_system[key].get("MountName"),
        "RootVolumeId": file_system[key].get("RootVolumeId"),
    }
    return file_system_id, {name: value for name, value in attributes.items() if value}


def update(file_system_id, old, new):
    key = CONFIGURATIONS[new["FileSystemType"]]
    if old.get(key, {}).get("DeploymentType") != new.get(key, {}).get("DeploymentType"):
        return create(new)  # a replacement that the schema does not list
    if int(new.get("StorageCapacity", 0)) < _file_systems[file_system_id]["StorageCapacity"]:
        raise AwsError("BadRequest", "The storage capacity of a file system can only be increased")
    return _apply(file_system_id, new)


def delete(file_system_id):
    remove_interfaces(file_system_id)
    _volumes.pop(_file_systems.pop(file_system_id).get("OpenZFSConfiguration", {}).get("RootVolumeId"), None)


def create_link(props, name):
    find(_file_systems, props["FileSystemId"], "FileSystemNotFound")
    link_id = new_id("dra")
    _links[link_id] = {**props, "AssociationId": link_id, "Lifecycle": "AVAILABLE"}
    return link_id, {"AssociationId": link_id, "ResourceARN": arn("fsx", f"association/{link_id}")}


DESCRIPTIONS = {
    "DescribeFileSystems": (_file_systems, "FileSystemIds", "FileSystems", "FileSystemNotFound"),
    "DescribeVolumes": (_volumes, "VolumeIds", "Volumes", "VolumeNotFound"),
    "DescribeDataRepositoryAssociations": (
        _links,
        "AssociationIds",
        "Associations",
        "DataRepositoryAssociationNotFound",
    ),
}


def update_by_call(request):
    file_system = _file_systems[request["FileSystemId"]]
    file_system["LustreConfiguration"].update(request["LustreConfiguration"])
    return json_response({"FileSystem": file_system})


async def handle_request(method, path, headers, body, query):
    action = headers["x-amz-target"].rpartition(".")[2]
    if action == "UpdateFileSystem":
        return update_by_call(json.loads(body))
    if action not in DESCRIPTIONS:
        return error_response_json("UnsupportedOperation", f"The local AWS rig has no fsx:{action}", 400)
    store, asked, answered, missing = DESCRIPTIONS[action]
    try:
        return json_response({answered: [find(store, key, missing) for key in json.loads(body).get(asked) or store]})
    except AwsError as error:
        return error_response_json(error.code, error.message, 400)


def install():
    router.SERVICE_PATTERNS["fsx"] = {"target_prefixes": ["AWSSimbaAPIService"]}
    app.SERVICE_HANDLERS["fsx"] = handle_request
    iam_actions.SERVICE_TO_IAM_NAMESPACE["fsx"] = "fsx"
    resource_type("AWS::FSx::FileSystem", create=create, update=update, delete=delete, tagged=True)
    resource_type("AWS::FSx::DataRepositoryAssociation", create=create_link, delete=_links.pop)
