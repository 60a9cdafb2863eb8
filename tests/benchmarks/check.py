"""How `pcluster-cdk check` compares with importing pcluster, and how it grows: python -m tests.benchmarks.check."""

import copy
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import yaml

from constructs_lib import ClusterConfig
from tests.config.documents import changed
from tests.generators.real_pcluster import OFFLINE
from tests.rig.toolchain import ROOT, pcluster_python

ROUNDS = 11


def cluster_of(queues, folder):
    document = changed({"HeadNode.InstanceType": "r6i.4xlarge"})
    queue = document["Scheduling"]["SlurmQueues"][1]
    document["Scheduling"]["SlurmQueues"] = [copy.deepcopy(queue) | {"Name": f"q{n}"} for n in range(queues)]
    file = Path(folder, f"{queues}.yaml")
    file.write_text(yaml.safe_dump(document))
    return file


def process(*command, statuses=(0,)):
    """The seconds of one run."""
    start = time.perf_counter()
    status = subprocess.run(command, cwd=ROOT, env=OFFLINE, stdout=subprocess.DEVNULL, check=False).returncode
    if status not in statuses:
        raise RuntimeError(f"{command} ended with {status}")
    return time.perf_counter() - start


def work(file):
    """The seconds of the work alone, since starting Python hides how it grows."""
    start = time.perf_counter()
    ClusterConfig.from_file(file).check()
    return time.perf_counter() - start


def memory(file):
    """The peak bytes of the work alone."""
    tracemalloc.start()
    ClusterConfig.from_file(file).check()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    check = (sys.executable, "-m", "constructs_lib.cli", "check")
    pcluster = (pcluster_python(), "-c", "import pcluster.lib")
    with tempfile.TemporaryDirectory() as folder:
        usual, large = cluster_of(5, folder), cluster_of(78, folder)
        sizes = usual.stat().st_size, large.stat().st_size
        runs = {
            "import": lambda: process(*pcluster),
            "usual": lambda: process(*check, usual),
            "large": lambda: process(*check, large, statuses=(1,)),  # More queues than pcluster takes.
            "usual work": lambda: work(usual),
            "large work": lambda: work(large),
        }
        # In turns, so that a busy moment falls on all alike. The first round fills the caches.
        rounds = [{name: run() for name, run in runs.items()} for _ in range(ROUNDS + 1)][1:]
        memory_growth = memory(large) / memory(usual)
    seconds = {name: statistics.median(each[name] for each in rounds) for name in runs}
    print(f"Medians of {ROUNDS}: import pcluster.lib {seconds['import']:.2f} s, check {seconds['usual']:.2f} s.")
    print(f"The usual file has {sizes[0]} bytes, and the large one {sizes[1] / sizes[0]:.1f} times as many.")
    rows = [
        ("check / import pcluster.lib, time", seconds["usual"] / seconds["import"], 0.2),
        ("large / usual, time", seconds["large"] / seconds["usual"], 10),
        ("large / usual, time without start-up", seconds["large work"] / seconds["usual work"], None),
        ("large / usual, memory without start-up", memory_growth, 10),
    ]
    for name, ratio, most in rows:
        print(f"{name:40} {ratio:5.2f}" + (f"  (at most {most})" if most else ""))
    return int(any(most and ratio > most for _, ratio, most in rows))


if __name__ == "__main__":
    sys.exit(main())
