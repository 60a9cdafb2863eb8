"""`make demo` works, and reaches nothing of the user's, whatever their environment holds."""

import os
import re
import subprocess
import sys

import pytest

from tests.rig.decoy import Decoy
from tests.rig.toolchain import NEWEST_PCLUSTER, ROOT, environment_python, pcluster_python

pytestmark = pytest.mark.e2e

ADDRESS_VARIABLES = [
    *(f"AWS_ENDPOINT_URL{service}" for service in ("", "_S3", "_STS", "_EC2", "_CLOUDFORMATION")),
    *(case(f"{scheme}_proxy") for scheme in ("http", "https", "all") for case in (str.lower, str.upper)),
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
]


def users_environment(home, decoy):
    """Every way of naming an account or an endpoint, each leading to the decoy or leaving a file behind."""
    (home / ".aws").mkdir(parents=True)
    (home / "tmp").mkdir()
    profile = f"endpoint_url = {decoy.url}\nregion = eu-west-1\ncredential_process = touch {home}/asked-for-keys\n"
    (home / ".aws" / "config").write_text(f"[default]\n{profile}[profile production]\n{profile}")
    (home / ".cdk.json").write_text(f'{{"proxy": "{decoy.url}", "profile": "production"}}')
    return {
        **{name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
        **dict.fromkeys(ADDRESS_VARIABLES, decoy.url),
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "AWS_PROFILE": "production",
        "AWS_CONFIG_FILE": str(home / ".aws" / "config"),
        "AWS_ACCESS_KEY_ID": "not-the-rigs-key",
        "AWS_SECRET_ACCESS_KEY": "not-the-rigs-secret",
        "AWS_SESSION_TOKEN": "not-the-rigs-token",
        "AWS_REGION": "eu-west-1",
        "AWS_USE_FIPS_ENDPOINT": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CDK_DEFAULT_ACCOUNT": "999999999999",
        "CDK_DISABLE_CLI_TELEMETRY": "true",
    }


def test_the_demo_deploys_training_and_touches_nothing_of_the_users(tmp_path):
    environment_python("emulator")  # installed first, since pip would use the proxies below
    pcluster_python()
    with Decoy() as decoy:
        environment = users_environment(tmp_path, decoy)
        before = set(tmp_path.rglob("*"))
        demo = subprocess.run(
            [sys.executable, "-m", "tests.rig.demo"],
            cwd=ROOT,
            env=environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert not decoy.was_reached()

    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert set(tmp_path.rglob("*")) == before
    assert "CREATE_COMPLETE  AWS::FSx::FileSystem" in demo.stdout
    assert f"{NEWEST_PCLUSTER} on ubuntu2204" in demo.stdout
    assert re.search(r"p4de\.24xlarge +4 to 4 +yes +cr-", demo.stdout)
    assert re.search(r"g5\.12xlarge +0 to 10 +no +on demand", demo.stdout)
    assert "No machine was started" in demo.stdout
