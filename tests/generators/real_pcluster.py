"""Runs a script in the real pcluster's environment, where it can reach no AWS account."""

import os
import subprocess

from tests.rig.toolchain import pcluster_python

OFFLINE = {
    "PATH": os.environ["PATH"],
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    # No script here makes a request. One that did would fail at once on this port, which nothing can listen on.
    "AWS_ENDPOINT_URL": "http://127.0.0.1:0",
    "AWS_MAX_ATTEMPTS": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "CDK_DISABLE_CLI_TELEMETRY": "true",
    "CDK_NOTICES": "false",
    "JSII_SILENCE_WARNING_DEPRECATED_NODE_VERSION": "1",
    "JSII_SILENCE_WARNING_UNTESTED_NODE_VERSION": "1",
}


def run_with_pcluster(version, *arguments, stdin=""):
    """What Python prints, given these arguments."""
    command = [pcluster_python(version), "-I", *arguments]
    result = subprocess.run(command, input=stdin, env=OFFLINE, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout
