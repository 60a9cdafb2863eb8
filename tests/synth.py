"""What the construct tests share."""

import json

import pytest
from aws_cdk import App, Stack
from aws_cdk.assertions import Annotations, Match, Template
from cdk_nag import AwsSolutionsChecks

from constructs_lib import ClusterNetwork


def new_stack(**props):
    return Stack(App(), "Stack", **props)


def new_network(stack=None, zone="use1-az4"):
    return ClusterNetwork(stack or new_stack(), "Network", availability_zone=zone)


def template_of(construct):
    return Template.from_stack(Stack.of(construct)).to_json()


def resources(template, kind):
    return {name: resource for name, resource in template["Resources"].items() if resource["Type"] == kind}


def only(template, kind):
    (resource,) = resources(template, kind).values()
    return resource


def synth_errors(construct):
    """The text with which the synth of the construct's app fails."""
    with pytest.raises(RuntimeError, match="Validation failed") as failure:
        construct.node.root.synth()
    return str(failure.value)


def synth_warnings(construct):
    found = Annotations.from_stack(Stack.of(construct)).find_warning("*", Match.string_like_regexp("pcluster-cdk:"))
    return [message.entry.data for message in found]


def nag_findings(construct):
    Template.from_stack(Stack.of(construct))
    violations = AwsSolutionsChecks().validate_scope(construct.node.root).violations
    return [(v.rule_name, resource.construct_path) for v in violations for resource in v.violating_resources]


def lint_findings(template):
    """What cfn-lint says, warnings included."""
    from cfnlint.api import ManualArgs, lint

    return [str(match) for match in lint(json.dumps(template), config=ManualArgs(regions=["us-east-1"]))]
