"""Synth against an app that declares the same resources as bare CfnResources: `python -m tests.benchmarks.synth`.

Both run as whole processes with CDK's default settings, in turns. Time is the median wall time; memory is the median
peak of the resident sizes of Python and Node together. It exits 1 if a ratio is over its limit.
"""

import argparse
import compileall
import os
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
HEAD = "from aws_cdk import App, Stack\napp = App()\nstack = Stack(app, 'Stack')\n"
FIFTY_QUEUES = """
for number in range(48):
    cluster.add_queue(SlurmQueue(name=f"queue-{number}", instance_types=["g5.12xlarge"], max_count=4))
"""
BARE = """
import json
from aws_cdk import CfnOutput, CfnResource, Token
template = json.load(open({template!r}))
for name, entry in template["Resources"].items():
    if entry["Type"] != "AWS::CDK::Metadata":
        resource = CfnResource(stack, name, type=entry["Type"], properties=entry.get("Properties"))
        for key in entry.keys() - {{"Type", "Properties"}}:
            resource.add_override(key, entry[key])
for name, entry in template.get("Outputs", {{}}).items():
    CfnOutput(stack, name, value=Token.as_string(entry["Value"]))
"""


def run(directory, name, body):
    """Seconds and peak MiB of one synth."""
    app = directory / f"{name}.py"
    app.write_text(f"{HEAD}{body}\napp.synth()\n")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("CDK_", "AWS_"))}
    environment = kept | {"CDK_OUTDIR": str(directory / name), "PYTHONPATH": str(ROOT)}
    with (directory / "log").open("w+") as log:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, app], env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
            time.sleep(0.05)
        if process.returncode:
            sys.exit((directory / "log").read_text())
        return time.perf_counter() - started, peak / 2**20


def compare(title, body, limit, rounds):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        run(directory, "ours", body)
        bare = BARE.format(template=str(directory / "ours" / "Stack.template.json"))
        run(directory, "bare", bare)
        samples = [(*run(directory, "ours", body), *run(directory, "bare", bare)) for _ in range(rounds)]
    seconds, memory, bare_seconds, bare_memory = map(statistics.median, zip(*samples, strict=True))
    print(
        f"{title}: time {seconds / bare_seconds:.2f}x ({seconds:.1f} s against {bare_seconds:.1f} s), "
        f"memory {memory / bare_memory:.2f}x ({memory:.0f} MiB against {bare_memory:.0f} MiB), limit {limit}x"
    )
    return max(seconds / bare_seconds, memory / bare_memory) <= limit


def main():
    from tests.example import example_source

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    rounds = parser.parse_args().rounds
    # As an installation does.
    compileall.compile_dir(ROOT / "constructs_lib", quiet=1)
    cases = [("The example", example_source(), 1.3), ("50 queues", example_source() + FIFTY_QUEUES, 1.4)]
    results = [compare(*case, rounds) for case in cases]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
