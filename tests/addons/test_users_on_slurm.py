"""Real Slurm runs the first job of a user whom the compute node has never seen, and that job outlives the user."""

import shutil
import subprocess
from pathlib import Path

import pytest

import constructs_lib.addons
from tests.addons.user_nodes import SYSTEM, isolation
from tests.image.throwaway_root import SYSTEM_PATH

pytestmark = pytest.mark.e2e
SCRIPT = Path(constructs_lib.addons.__file__).parent / "users" / "pcluster-cdk-users.sh"


def test_a_new_users_job_starts_and_runs_on_after_the_user_is_removed(tmp_path):
    unshare, *_ = isolation("slurmctld slurmd sbatch munged mungekey ip")
    for node, node_type in {"head": "HeadNode", "compute": "ComputeFleet"}.items():
        files = {
            "/etc/hosts": "127.0.0.1 localhost node\n",
            "/etc/parallelcluster/cfnconfig": f"cfn_node_type={node_type}\n",
        }
        for path, content in (SYSTEM | files).items():
            if content:
                target = tmp_path / node / path.removeprefix("/etc/")
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(content)
    shutil.copy(SCRIPT, tmp_path / "users.sh")
    (tmp_path / "with.list").write_text("user ada 2001 sudo\n")
    (tmp_path / "without.list").write_text("")

    spaces = ["--mount", "--net", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
    command = [unshare, *spaces, "bash", Path(__file__).with_name("users_on_slurm.sh"), tmp_path]
    try:
        subprocess.run(command, env={"PATH": SYSTEM_PATH}, stdin=subprocess.DEVNULL, check=True, timeout=40)
    finally:
        print(*(log.read_text() for log in tmp_path.glob("*.log")))

    assert (tmp_path / "job.out").read_text().split() == ["ada", "ada", "finished"]
    assert (tmp_path / "compute/sudoers.d/pcluster-cdk-users").read_text() == ""
