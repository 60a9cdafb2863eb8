"""A real Slurm with pcluster's paths, in network, mount and process namespaces of its own.

Tests under tests/addons have the `slurm` fixture. Mark their module `e2e`. It needs root and what .ci/install-slurm
installs. Without them tests skip, or fail if REQUIRE_SLURM is set.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.rig import toolchain

PATH = "/opt/slurm/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CPU_NODES = ["cpu-dy-nodes-1", "cpu-dy-nodes-2", "cpu-dy-nodes-3"]
GPU_NODES = ["gpu-st-nodes-1", "gpu-st-nodes-2"]
NODES = CPU_NODES + GPU_NODES

_SETTINGS = """
ClusterName=rig
SlurmUser=root
SlurmctldHost=head(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmdParameters=config_overrides
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
SlurmctldPidFile=/run/slurm/slurmctld.pid
SlurmdPidFile=/run/slurm/%n.pid
SlurmctldLogFile=/run/slurm/slurmctld.log
SlurmdLogFile=/run/slurm/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu
ReturnToService=1
Prolog=/opt/slurm/etc/scripts/prolog.d/*
SchedulerParameters=nohold_on_prolog_fail,batch_sched_delay=0,bf_interval=1,sched_interval=1
"""


def unavailable(reason):
    if os.environ.get("REQUIRE_SLURM"):
        pytest.fail(f"REQUIRE_SLURM is set, but {reason}", pytrace=False)
    pytest.skip(f"{reason}; see .ci/install-slurm")


def pytorch_python():
    """An interpreter with a CPU build of PyTorch. It is never installed unasked."""
    if not (toolchain.CACHE / "envs" / "pytorch" / "installed").exists():
        unavailable("PyTorch is not installed")
    return toolchain.environment_python("pytorch")


def _slurm_conf(settings):
    nodes = [
        f"NodeName={name} NodeAddr=127.0.0.1 Port={7001 + index} CPUs=4{' Gres=gpu:t4:2' * (name in GPU_NODES)}"
        for index, name in enumerate(NODES)
    ]
    queues = [
        f"PartitionName=cpu Nodes={','.join(CPU_NODES)} Default=YES",
        f"PartitionName=gpu Nodes={','.join(GPU_NODES)}",
    ]
    return "\n".join([_SETTINGS, *nodes, *queues, *settings])


class Slurm:
    """A head node and five nodes: `CPU_NODES`, and `GPU_NODES` with two stand-in GPUs each.

    The users are root, alice (pcluster's default user) and bob. All nodes share one file system, on which writes to
    /etc, /opt, /run, /usr/local, /var/lib and /var/log are private to this cluster. Each node has its own /sys/class,
    /sys/module, /usr/local/sbin, /etc/chef and /etc/fstab, which start empty.
    """

    def __init__(self, settings=()):
        """`settings` are more lines for slurm.conf."""
        self._settings = settings

    def __enter__(self):
        if missing := [tool for tool in ("slurmctld", "slurmd", "srun", "munged", "ip") if not _which(tool)]:
            unavailable(f"{', '.join(missing)} cannot be found")
        unshare = [_which("unshare"), "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        if subprocess.run([*unshare, "true"], capture_output=True).returncode:
            unavailable("a real Slurm needs root, with the right to make namespaces")
        gres = "\n".join(f"NodeName={node} Name=gpu Type=t4 File=/run/nodes/{node}/gpu[0-1]" for node in GPU_NODES)
        script = Path(__file__).with_name("slurm_cluster.sh")
        self._process = subprocess.Popen(
            [*unshare, "bash", script, _slurm_conf(self._settings), gres, *NODES],
            env={"PATH": PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            assert self._process.stdout.readline() == "ready\n", "Slurm did not start"
            self.wait_until_idle()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self._process.stdin.close()
        self._process.wait(timeout=20)
        self._process.stdout.close()

    def run(self, command, *, user="root", env=None, stdin="", check=True, timeout=60):
        """Run a command on the head node: a list, or a line for bash."""
        words = ["bash", "-euc", command] if isinstance(command, str) else list(map(str, command))
        owner = f"/proc/{self._process.pid}/ns"
        enter = [f"--{kind}={owner}/{name}" for kind, name in (("net", "net"), ("mount", "mnt"), ("uts", "uts"))]
        enter.append(f"--pid={owner}/pid_for_children")
        home = "/run" if user == "root" else f"/run/home/{user}"
        become = ["env", f"--chdir={home}", "setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        done = subprocess.run(
            [_which("nsenter"), *enter, *become, *words],
            env={"PATH": PATH, "HOME": home, "USER": user, **(env or {})},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not check or done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def write(self, path, text, *, node=None):
        """Write a file, for one node if the path is one that each has its own of. A script is made executable."""
        path = shlex.quote(f"/run/nodes/{node}{path}" if node else path)
        mode = 755 if text.startswith("#!") else 644
        self.run(f'mkdir -p "$(dirname {path})"; cat >{path}; chmod {mode} {path}', stdin=text)

    def states(self):
        """Each node's state and the reason for it."""
        lines = self.run(["sinfo", "--noheader", "--Node", "--format=%N|%T|%E"]).stdout.splitlines()
        return {name: (state, reason) for name, state, reason in (line.split("|", 2) for line in lines)}

    def wait_for(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"{self.states()}\n{self.logs()}"
            time.sleep(0.1)
        return result

    def wait_until_idle(self):
        self.wait_for(lambda: {state for state, _ in self.states().values()} == {"idle"})

    def reset(self):
        """End every job, and resume every drained node."""
        self.run("squeue --noheader --format=%i | xargs -r scancel")
        for node, (state, _) in self.states().items():
            if state.startswith(("drain", "down")):
                self.run(["scontrol", "update", f"NodeName={node}", "State=RESUME"])
        self.wait_until_idle()

    def logs(self):
        return self.run("tail -n 15 /run/slurm/*.log", check=False).stdout


def _which(tool):
    return shutil.which(tool, path=PATH)


@pytest.fixture(scope="module")
def slurm(request):
    """One cluster for a module's tests, with any lines for slurm.conf that the module has in `SLURM_SETTINGS`."""
    with Slurm(getattr(request.module, "SLURM_SETTINGS", ())) as cluster:
        yield cluster
