"""``pcluster-cdk schema``: the JSON Schema, for an editor."""

import argparse

from constructs_lib.cli import options
from constructs_lib.config.schema import schema_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command line."""
    options.add_version_option(parser)


def run(arguments: argparse.Namespace) -> int:
    """Print the schema."""
    print(schema_file(arguments.pcluster_version).read_text(encoding="utf-8"), end="")
    return 0
