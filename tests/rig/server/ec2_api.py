"""EC2 calls written over plain dictionaries. botocore's model gives the XML."""

import fnmatch
import functools
from xml.sax.saxutils import escape

import botocore.session
from ministack.services import ec2

from .support import AwsError


@functools.cache
def _model():
    return botocore.session.get_session().get_service_model("ec2")


def _xml(shape, value):
    if shape.type_name == "structure":
        members = [(member, name) for name, member in shape.members.items() if value.get(name) is not None]
        return "".join(
            _element(member.serialization.get("name", name), member, value[name]) for member, name in members
        )
    if shape.type_name == "list":
        return "".join(_element("item", shape.member, item) for item in value)
    return str(value).lower() if shape.type_name == "boolean" else escape(str(value))


def _element(tag, shape, value):
    return f"<{tag}>{_xml(shape, value)}</{tag}>"


class Request:
    """The parameters of an EC2 call."""

    def __init__(self, params):
        self._params = params

    def get(self, name, default=""):
        return ec2._p(self._params, name, default)

    def list(self, name):
        return ec2._parse_member_list(self._params, name)

    def matches(self, fields, tags=None):
        """Whether something with these filterable fields and tags passes the call's filters."""
        for name, patterns in ec2._parse_filters(self._params).items():
            if name == "tag-key":
                values = list(tags or {})
            elif name.startswith("tag:"):
                values = [value for key, value in (tags or {}).items() if key == name.removeprefix("tag:")]
            elif name in fields:
                values = [str(fields[name])]
            else:
                raise AwsError("InvalidParameterValue", f"The local AWS rig does not know the filter '{name}'")
            if not any(fnmatch.fnmatchcase(value, pattern) for value in values for pattern in patterns):
                return False
        return True


def serve(action, function):
    def handle(params):
        try:
            answer = function(Request(params))
        except AwsError as error:
            return ec2._error(error.code, escape(error.message), 412 if error.code == "DryRunOperation" else 400)
        return ec2._xml(200, f"{action}Response", _xml(_model().operation_model(action).output_shape, answer))

    ec2._ACTION_MAP[action] = handle


def find(store, key, code):
    if key not in store:
        raise AwsError(code, f"The ID '{key}' does not exist")
    return store[key]
