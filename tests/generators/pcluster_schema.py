"""Prints the installed pcluster's ClusterSchema as JSON Schema. Runs in pcluster's own environment."""

import json
import re
from importlib.resources import files

from marshmallow import fields, validate
from pcluster.schemas import cluster_schema, common_schema
from pcluster.utils import get_installed_version

SCALARS = {fields.String: "string", fields.Integer: "integer", fields.Float: "number", fields.Boolean: "boolean"}


def section(schema):
    result = {
        "type": "object",
        "properties": dict(sorted((field.data_key, described(field)) for field in schema.fields.values())),
        "additionalProperties": False,
    }
    required = {name for name, field in schema.fields.items() if field.required}
    required |= needed_by_constructor(schema, required)
    if required:
        result["required"] = sorted(schema.fields[name].data_key for name in required)
    return result


def needed_by_constructor(schema, required):
    """Some keys are optional to the schema, and pcluster then crashes for want of them."""
    try:
        schema.make_resource(dict.fromkeys(required))
    except (TypeError, AttributeError) as failure:
        missing = re.search(r"missing \d+ required positional arguments?: (.*)", str(failure))
        return set(re.findall(r"'(\w+)'", missing[1])) & set(schema.fields) if missing else set()
    return set()


def script_or_sequence(schema):
    script = section(schema)
    sequence = {"type": "array", "items": script}
    sequence["x-update-policy"] = script["properties"]["Script"]["x-update-policy"]
    return {
        "type": "object",
        "properties": {**script["properties"], "Sequence": sequence},
        # pcluster ignores other keys beside a Sequence.
        "if": {"required": ["Sequence"]},
        "else": {
            "properties": dict.fromkeys([*script["properties"], "Sequence"], True),
            "additionalProperties": False,
            "required": ["Script"],
        },
    }


def shape(field):
    if isinstance(field, cluster_schema.OneOrManyCustomActionField):
        return script_or_sequence(field.schema)
    if isinstance(field, fields.Nested):
        return {"type": "array", "items": section(field.schema)} if field.many else section(field.schema)
    if isinstance(field, fields.List):
        return {"type": "array", "items": described(field.inner)}
    if isinstance(field, fields.Dict):
        return {"type": "object"}
    if type(field) is fields.Raw:
        return {"not": {"type": "null"}}
    return {"type": SCALARS[type(field)]}


def limits(validator, kind):
    if isinstance(validator, validate.And):
        return {key: value for part in validator.validators for key, value in limits(part, kind).items()}
    if isinstance(validator, validate.OneOf):
        return {"enum": list(validator.choices)}
    if isinstance(validator, validate.Regexp):
        pattern = validator.regex.pattern
        return {"pattern": pattern if pattern.startswith("^") else f"^(?:{pattern})"}
    if isinstance(validator, validate.Range):
        return {"minimum": validator.min, "maximum": validator.max}
    if isinstance(validator, validate.Length):
        unit = "Items" if kind == "array" else "Length"
        return {f"min{unit}": validator.equal or validator.min, f"max{unit}": validator.equal or validator.max}
    if validator is getattr(common_schema, "is_cidr_or_prefix_list", None):
        return {"pattern": "|".join(common_schema.ALLOWED_VALUES[name] for name in ("cidr", "prefix-list"))}
    raise NotImplementedError(f"Teach this generator the validator {validator!r}")


def described(field):
    result = shape(field)
    for validator in field.validators:
        result.update(limits(validator, result.get("type")))
    policy = field.metadata.get("update_policy")
    result["x-update-policy"] = policy.name if policy else None
    result["x-update-key"] = field.metadata.get("update_key")
    return {key: value for key, value in result.items() if value is not None}


if __name__ == "__main__":
    header = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"AWS ParallelCluster {get_installed_version()} cluster configuration",
        "x-regions": sorted((files("pcluster") / "resources" / "supported-regions").read_text().split()),
    }
    print(json.dumps(header | section(cluster_schema.ClusterSchema(cluster_name="any")), indent=1))
