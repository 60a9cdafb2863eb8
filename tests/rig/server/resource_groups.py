"""Resource groups made by CloudFormation, in MiniStack's own service so that pcluster can read them."""

from ministack.services import resource_groups

from .support import AwsError, replaces, resource_type


def create(props, generated_name):
    name = props.get("Name", generated_name)
    status, _, body = resource_groups._create_group({"Name": name, "Configuration": props.get("Configuration")})
    if status != 200:
        raise AwsError("BadRequestException", body)
    return update(name, {}, props)


def update(name, old, new):
    resource_groups._group_members[name] = list(new.get("Resources", []))
    return name, {"Arn": resource_groups._arn(name)}


def install():
    @replaces(resource_groups, "_resource_type_from_arn")
    def type_of(original, arn):
        return "AWS::EC2::CapacityReservation" if ":capacity-reservation/" in arn else original(arn)

    resource_type(
        "AWS::ResourceGroups::Group",
        create=create,
        update=update,
        delete=lambda name: resource_groups._delete_group({"Group": name}),
    )
