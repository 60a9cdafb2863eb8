"""A review of `Training` against its synth: `python -m tests.benchmarks.review`.

Both run as whole processes with CDK's default settings, in turns, and the medians of their wall times are compared.
The review is of a change to another zone, which replaces most of the stage. It exits 1 if the ratio is over its limit.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
APP = "from aws_cdk import App; from stacks.training import Training; a = App(); Training(a, 'Training'); a.synth()"
LIMIT = 0.25


def timed(*arguments, **environment):
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("CDK_", "AWS_"))}
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=ROOT, env=kept | environment, check=True, capture_output=True)
    return time.perf_counter() - started


def synth(directory, **context):
    context |= json.loads((ROOT / "cdk.json").read_text())["context"]
    return timed("-c", APP, CDK_OUTDIR=directory, CDK_CONTEXT_JSON=json.dumps(context))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = range(parser.parse_args().rounds)
    compileall.compile_dir(ROOT / "constructs_lib", quiet=1)  # As an installation does.
    with tempfile.TemporaryDirectory() as old, tempfile.TemporaryDirectory() as new:
        synth(old, zone="use1-az4")
        samples = [(synth(new), timed("-m", "constructs_lib.cli", "review", old, new)) for _ in rounds]
    synths, reviews = map(statistics.median, zip(*samples, strict=True))
    print(f"Review: {reviews / synths:.2f}x a synth ({reviews:.2f} s against {synths:.1f} s), limit {LIMIT}x")
    sys.exit(reviews / synths > LIMIT)


if __name__ == "__main__":
    main()
