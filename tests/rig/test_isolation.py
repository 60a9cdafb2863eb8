"""What the rig starts reaches only the emulator, and ends with the rig."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.rig.decoy import Decoy
from tests.rig.emulator import node
from tests.rig.helpers import apply, eventually, resource, role_allowing
from tests.rig.toolchain import ROOT

pytestmark = pytest.mark.e2e

REFUSAL = "refuses to connect"
OWNER = """
import signal, sys, time
from tests.rig.local_aws import LocalAws

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
with LocalAws([]) as aws:
    child = aws.start([sys.executable, "-c", "import time; time.sleep(600)"])
    print(aws.process.pid, child.pid, aws.directory, flush=True)
    time.sleep(600)
"""


@pytest.fixture
def decoy():
    with Decoy() as listener:
        yield listener


def test_the_decoy_notices_a_process_that_is_not_sealed(decoy):
    subprocess.run([sys.executable, "-c", f"import socket; socket.create_connection(('127.0.0.1', {decoy.port}))"])
    assert decoy.was_reached()


@pytest.mark.parametrize(
    ("language", "program"),
    [
        ("python", "import socket; socket.socket().connect(('127.0.0.1', {port}))"),
        ("python", "import urllib.request; urllib.request.urlopen('{url}', timeout=5)"),
        ("node", "require('http').get('{url}', {{signal: AbortSignal.timeout(5000)}}).on('error', console.log)"),
        ("node", "fetch('{url}', {{signal: AbortSignal.timeout(5000)}})"),
    ],
)
def test_a_command_cannot_connect_elsewhere(account, decoy, language, program):
    interpreter = [sys.executable, "-c"] if language == "python" else [node(), "-e"]
    result = account.run([*interpreter, program.format(port=decoy.port, url=decoy.url)], check=False)
    assert REFUSAL in result.output
    assert not decoy.was_reached()


def test_a_lambda_cannot_connect_elsewhere(account, decoy, name):
    code = f"import socket\ndef handler(event, context):\n    socket.create_connection(('127.0.0.1', {decoy.port}))"
    function = {"Runtime": "python3.12", "Handler": "index.handler", "Code": {"ZipFile": code}, "Timeout": 60}
    apply(
        account,
        name,
        {"Function": resource("AWS::Lambda::Function", Role=role_allowing(account, name, "*"), **function)},
    )

    answer = account.client("lambda").invoke(FunctionName=account.resources(name)["Function"])
    assert REFUSAL in answer["Payload"].read().decode()
    assert not decoy.was_reached()


def test_cdk_keeps_its_files_in_the_rigs_home(account):
    account.bootstrap()
    assert (account.directory / "home" / ".cdk" / "cache" / "accounts_partitions.json").exists()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_nothing_is_left_however_the_owner_ends(ending):
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=ROOT, stdout=subprocess.PIPE, text=True) as owner:
        *ids, directory = owner.stdout.readline().strip().split(maxsplit=2)
        processes = [psutil.Process(int(process_id)) for process_id in ids]
        owner.send_signal(ending)

    eventually(lambda: not any(map(is_alive, processes)))
    assert not Path(directory).exists()
