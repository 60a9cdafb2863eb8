"""The boot stub, run by the real bash with a stand-in for `aws s3 cp`."""

import json
import os
import subprocess

import pytest

from constructs_lib import HeadNode, NodeScript
from constructs_lib.handlers.cluster.boot_files import boot_files
from constructs_lib.handlers.cluster.layout import SCRIPT_LIST_KEY, STUB_KEY
from tests.example import config_of, properties_of, small_cluster
from tests.synth import nag_findings, resources, template_of

RECORDS_ITS_ARGUMENTS = '#!/bin/bash\nprintf "%s\\0" "$@" >> "$RECORD"\n'


@pytest.fixture
def boot(tmp_path):
    aws = tmp_path / "aws"
    aws.write_text('#!/bin/bash\nsource=${*: -2:1}\ncp "$BUCKET/${source#s3://bucket/}" "${*: -1}"\n')
    aws.chmod(0o755)
    (tmp_path / "boot").mkdir()
    (tmp_path / "record").touch()

    def run(*scripts):
        entries = []
        for number, (body, args) in enumerate(scripts):
            (tmp_path / str(number)).write_text(body)
            entries.append({"Name": f"it's {number}.sh", "Url": f"s3://bucket/{number}", "Args": args})
        for key, text in boot_files(entries).items():
            (tmp_path / key).write_text(text)
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "BUCKET": tmp_path, "RECORD": tmp_path / "record"}
        command = ["bash", tmp_path / STUB_KEY, f"s3://bucket/{SCRIPT_LIST_KEY}", "version"]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done, (tmp_path / "record").read_text().split("\0")[:-1]

    return run


def test_an_empty_list_succeeds(boot):
    assert boot()[0].returncode == 0


def test_scripts_run_in_order_and_arguments_stay_text(boot):
    awkward = ["two words", "$(exit 3)", "`id`", "a'b\"c", "", "line\nbreak", "*", "; false"]
    done, arguments = boot((RECORDS_ITS_ARGUMENTS, awkward), (RECORDS_ITS_ARGUMENTS, ["second"]))
    assert (done.returncode, arguments) == (0, [*awkward, "second"])


def test_a_failure_names_its_script_and_ends_the_list(boot):
    done, arguments = boot(("#!/bin/sh\nexit 7\n", []), (RECORDS_ITS_ARGUMENTS, ["never"]))
    assert (done.returncode, arguments) == (7, [])
    assert "The script it's 0.sh failed with status 7" in done.stderr


def test_editing_a_script_changes_only_what_pcluster_can_update(tmp_path):
    def cluster_with(body):
        script = tmp_path / str(len(body)) / "setup.sh"
        script.parent.mkdir()
        script.write_text(body)
        return small_cluster(head_node=HeadNode(scripts=[NodeScript(script, ["--fast"])]))

    clusters = [small_cluster(), cluster_with("#!/bin/sh\n"), cluster_with("#!/bin/sh\ntrue\n")]
    actions = [config_of(cluster)["HeadNode"]["CustomActions"] for cluster in clusters]
    assert len({json.dumps(action["OnNodeConfigured"]) for action in actions}) == 1
    assert len({json.dumps(action["OnNodeUpdated"]) for action in actions}) == 3

    (script,) = properties_of(clusters[2])["HeadNodeScripts"]
    assert (script["Name"], script["Args"]) == ("setup.sh", ["--fast"])
    policies = resources(template_of(clusters[2]), "AWS::IAM::ManagedPolicy")
    (policy,) = (policy for name, policy in policies.items() if name.startswith("ClusterBootPolicy"))
    assert script["Url"]["Fn::Sub"].rpartition("/")[2] in json.dumps(policy)
    assert nag_findings(clusters[2]) == []
