"""The health check's verdicts on what pcluster really gives a node, in a throw-away root with no Slurm."""

import shlex
import shutil
from pathlib import Path

import pytest

import constructs_lib.addons.health
from constructs_lib import GpuHealthCheck, SlurmQueue
from constructs_lib.config import instances
from tests.example import properties_of, small_cluster
from tests.image.throwaway_root import Root, copy_tools

HEALTH = Path(constructs_lib.addons.health.__file__).parent
PROLOG = "/opt/slurm/etc/scripts/prolog.d/50_pcluster_cdk_health"
#: As pcluster's cookbook writes them.
LUSTRE = "fs@tcp:/x /fsx lustre defaults,_netdev,flock,user_xattr,noatime,noauto,x-systemd.automount 0 0\n"
EFS = "fs-1:/ /shared efs _netdev,noresvport 0 0\n"
OPTIONAL = "a:/ /optional nfs nofail 0 0\nb:/ /by-hand nfs noauto 0 0\n"
P5, P5EN = "p5.48xlarge", "p5en.48xlarge"


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return copy_tools(tmp_path_factory.mktemp("tools"), "cut mv readlink timeout")


@pytest.fixture
def drain_reason(tools, tmp_path):
    def check(*, limits="", gpus=8, efas=32, files=None):
        node = Root(tools, tmp_path / "node")
        node.plant(
            {
                "/opt/slurm/etc/scripts/prolog.d/": None,
                "/sys/class/dmi/id/product_name": f"{P5}\n",
                "/etc/chef/dna.json": '{"enable_efa": "efa"}',
                "/etc/fstab": "",
                "/install": (HEALTH / "install-health-check.sh").read_text(),
                "/prolog.sh": (HEALTH / "prolog.sh").read_text(),
                **(files or {}),
            }
        )
        shutil.copy(instances.TABLE, node / "/instances.csv")
        for number in range(efas):
            node.link(f"/sys/class/infiniband/rdma{number}/device/driver", "../drivers/efa")
        node.stub("nvidia-smi", f"for ((i = 0; i < {gpus}; i++)); do echo $i, 0; done")
        node.stub("mountpoint", "exit 32")
        node.stub("scontrol", 'echo "${4#Reason=health check: }" >/reason')
        node.stub("logger")
        node.link("/usr/local/sbin", "/stubs")
        done = node.run(f"NODE_SCRIPT_UNDO=/undo bash /install 20 yes {shlex.quote(limits)} && {PROLOG}")
        assert not [call for call in node.calls() if "the check itself failed" in call]
        return (node / "/reason").read_text().strip() if done.returncode else None

    return check


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ({}, None),
        ({"efas": 16}, "16 of 32 EFA devices"),
        ({"efas": 16, "limits": f"g6e.48xlarge=1,{P5}=16"}, None),
        ({"efas": 15, "limits": f"{P5}=16"}, "15 of 16 EFA devices"),
        ({"files": {"/etc/fstab": LUSTRE + EFS}}, "/fsx is not mounted; /shared is not mounted"),
        ({"files": {"/etc/fstab": OPTIONAL}}, None),
        ({"gpus": 1}, "1 of 8 GPUs"),
        ({"gpus": 1, "files": {"/proc/self/cgroup": "0::/slurmstepd.scope/job_7/step_extern/slurm\n"}}, None),
    ],
)
def test_only_what_the_node_should_have_drains_it(drain_reason, node, reason):
    assert drain_reason(**node) == reason


def test_a_type_is_expected_to_have_only_the_efa_devices_that_its_resource_launches():
    own_template = {"LaunchTemplateOverrides": {"LaunchTemplateId": "lt-0123456789abcdef0", "Version": 1}}
    types = {"mixed": [P5, P5EN], "alone": ["p4d.24xlarge"], "new": ["p5e.48xlarge", "p9.48xlarge"]}
    types["custom"] = ["p4de.24xlarge"]
    queues = [SlurmQueue(name=name, instance_types=each, compute_resource_name="r") for name, each in types.items()]
    custom = {"Name": "custom", "ComputeResources": [{"Name": "r", **own_template}]}
    cluster = small_cluster(queues=queues, overrides={"Scheduling": {"SlurmQueues": [custom]}})
    GpuHealthCheck(cluster.node.scope, "Health", cluster=cluster)
    (step,) = properties_of(cluster)["HeadNodeScripts"]
    assert step["Args"][2] == f"p4de.24xlarge=1,{P5}=16,p5e.48xlarge=1"
