"""The properties that replace each CloudFormation resource type, from the schemas that cfn-lint ships."""

REGION = "us-east-1"


def replacing_table():
    from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

    lines = []
    for name in sorted(set(PROVIDER_SCHEMA_MANAGER.get_resource_types(REGION))):
        # A transform decides what becomes of a serverless resource.
        if name.startswith("AWS::") and not name.startswith(("AWS::Serverless::", "AWS::CDK::")):
            schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGION, name).schema
            columns = (
                " ".join(sorted(pointer.removeprefix("/properties/") for pointer in schema.get(key, ())))
                for key in ("createOnlyProperties", "conditionalCreateOnlyProperties")
            )
            lines.append("\t".join([name, *columns]).rstrip())
    return "\n".join(lines) + "\n"
