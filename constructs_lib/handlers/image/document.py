"""Fills in the component that ``pcluster build-image`` runs, from the pcluster in the layer."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import store
from .store import Event, Outcome

_VARIABLE = re.compile(r"\$\{(!|[^}]*\})")


def publish(event: Event) -> Outcome:
    """Write the document to the bucket under its hash, and return its address."""
    properties = event["ResourceProperties"]
    text = render(
        version=properties["PclusterVersion"],
        region=properties["Region"],
        url_suffix=properties["UrlSuffix"],
        attributes=json.loads(properties["Attributes"]),
    )
    key = store.key_for("documents", text, "yaml")
    return key, {"Uri": store.write(event, key, text)}


def render(*, version: str, region: str, url_suffix: str, attributes: Mapping[str, Any]) -> str:
    """The document, with these Chef attributes merged into pcluster's own."""
    # Imported here because it takes seconds, and the function's other jobs do not need it.
    from pcluster.config.imagebuilder_config import Build, ImageBuilderConfig, ImageBuilderExtraChefAttributes
    from pcluster.imagebuilder_utils import get_resources_directory
    from pcluster.utils import get_installed_version

    if get_installed_version() != version:
        raise ValueError(
            f"The layer holds pcluster {get_installed_version()}, and the pipeline builds for {version}. "
            "Give it a layer of that version."
        )
    # The attributes depend on neither of these two values.
    config = ImageBuilderConfig(build=Build(instance_type="", parent_image=""))
    defaults = json.loads(ImageBuilderExtraChefAttributes(config).dump_json())
    template = Path(get_resources_directory(), "imagebuilder", "parallelcluster.yaml").read_text(encoding="utf-8")
    values = {
        "AWS::Region": region,
        "AWS::URLSuffix": url_suffix,
        "CfnParamCookbookVersion": version,
        "CfnParamChefCookbook": "",
        "CfnParamCincInstaller": "",
        "CfnParamCincVersion": "",
        # On one line, since it lands in a YAML block.
        "CfnParamChefDnaJson": json.dumps(merge(defaults, attributes), sort_keys=True),
        "CfnParamUpdateOsAndReboot": "false",
        "CfnParamIsOfficialAmiBuild": "false",
    }
    return substitute(template, values)


def merge(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Merge at every depth. pcluster's own merge would drop ``nvidia.enabled`` for any other ``nvidia`` key."""
    merged = dict(base)
    for key, value in extra.items():
        both_mappings = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if both_mappings else value
    return merged


def substitute(template: str, values: Mapping[str, str]) -> str:
    """What ``Fn::Sub`` makes of the template. An escape is only its opening ``${!``, so escapes may nest."""

    def replacement(match: re.Match[str]) -> str:
        if match[1] == "!":
            return "${"
        name = match[1].removesuffix("}")
        if name not in values:
            raise ValueError(f"pcluster's document uses {name}, which this library does not know. Upgrade the library.")
        return values[name]

    return _VARIABLE.sub(replacement, template)
