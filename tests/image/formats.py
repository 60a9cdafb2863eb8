"""Image Builder's two document formats as JSON Schema, for the actions that the library and pcluster use.

They follow the user guide's "Use the AWSTOE component document framework for custom components", "Action modules
supported by AWSTOE" and "Supported step actions for your workflow document". A key outside them is refused.
"""

import re

import jsonschema

TEXT = {"type": "string", "minLength": 1}
VERSION = {"enum": [1.0, "1.0"]}


def _object(required, optional=None):
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _list(items):
    return {"type": "array", "items": items, "minItems": 1}


def _steps(inputs_by_action, name, options):
    forms = [
        _object({"name": name, "action": {"const": action}, "inputs": inputs}, options)
        for action, inputs in inputs_by_action.items()
    ]
    return _list({"oneOf": forms})


_COMPONENT_STEPS = _steps(
    {
        "ExecuteBash": _object({"commands": _list(TEXT)}),
        "S3Download": _list(_object({"source": {**TEXT, "pattern": "^s3://[^/]+/."}, "destination": TEXT})),
        "CreateFile": _list(_object({"path": TEXT}, {"content": TEXT, "overwrite": {"type": "boolean"}})),
        "Reboot": _object({}, {"delaySeconds": {"type": "integer"}}),
    },
    {**TEXT, "pattern": "^[A-Za-z0-9_-]+$"},
    {
        "onFailure": {"enum": ["Abort", "Continue", "Ignore"]},
        "timeoutSeconds": {"type": "integer", "minimum": -1, "not": {"const": 0}},
        "maxAttempts": {"type": "integer", "minimum": 1},
    },
)
_PHASE = _object({"name": {"enum": ["build", "validate", "test"]}, "steps": _COMPONENT_STEPS})
_COMPONENT = _object(
    {"schemaVersion": VERSION, "phases": _list(_PHASE)},
    {"name": TEXT, "description": TEXT, "constants": {"type": "array"}},
)

_ON_INSTANCE = _object({"instanceId.$": {**TEXT, "pattern": r"^\$\.stepOutputs\.[\w-]+\.instanceId$"}})
_WORKFLOW_STEPS = _steps(
    {
        "LaunchInstance": _object({"waitFor": {"const": "ssmAgent"}}, {"instanceTypesOverride": _list(TEXT)}),
        "ExecuteComponents": _ON_INSTANCE,
        "TerminateInstance": _ON_INSTANCE,
    },
    {**TEXT, "pattern": "^[A-Za-z][A-Za-z0-9_-]{2,99}$"},
    {"onFailure": {"enum": ["Abort", "Continue"]}},
)
_WORKFLOW = _object({"schemaVersion": VERSION, "steps": _WORKFLOW_STEPS}, {"name": TEXT, "description": TEXT})


def _assert_unique_names(items):
    names = [item["name"] for item in items]
    assert len(names) == len(set(names)), names


def check_component(document):
    jsonschema.Draft202012Validator(_COMPONENT).validate(document)
    _assert_unique_names(document["phases"])
    defined = {name for constant in document.get("constants", []) for name in constant}
    for phase in document["phases"]:
        _assert_unique_names(phase["steps"])
        for step in phase["steps"]:
            assert set(re.findall(r"\{\{\s*(.*?)\s*\}\}", str(step["inputs"]))) <= defined
            defined.add(f"{phase['name']}.{step['name']}.outputs.stdout")


def check_workflow(document):
    jsonschema.Draft202012Validator(_WORKFLOW).validate(document)
    _assert_unique_names(document["steps"])
    launch, *others = document["steps"]
    assert launch["action"] == "LaunchInstance"
    assert {step["inputs"]["instanceId.$"] for step in others} == {f"$.stepOutputs.{launch['name']}.instanceId"}
