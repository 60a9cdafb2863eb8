"""What the add-ons for containers, conda, health and acceptance render, and what they refuse."""

import ast
import re
from pathlib import Path

from aws_cdk import App, Duration

import constructs_lib.addons
from constructs_lib import AcceptanceTest, Containers, GpuHealthCheck, SharedConda
from stacks.playground import Playground
from tests.example import config_of, properties_of, queues_of, small_cluster
from tests.synth import nag_findings, only, synth_errors, synth_warnings, template_of

ADD_ONS = Path(constructs_lib.addons.__file__).parent
ENVIRONMENT = ADD_ONS / "jobs/examples/pytorch.yml"


def names(steps):
    return [step["Name"] for step in steps]


def test_playground_has_four_queues_that_scale_from_zero_and_every_add_on():
    cluster = Playground(App(context={"pytorch": str(ENVIRONMENT)}), "Playground").cluster
    queues = queues_of(cluster)
    assert {name: queue["CapacityType"] for name, queue in queues.items()} == {
        "cpu": "ONDEMAND",
        "cpu-spot": "SPOT",
        "gpu": "ONDEMAND",
        "gpu-spot": "SPOT",
    }
    resources = [resource for queue in queues.values() for resource in queue["ComputeResources"]]
    assert {(resource["MinCount"], resource["MaxCount"]) for resource in resources} == {(0, 4)}
    assert "CustomAmi" not in str(config_of(cluster))
    steps = properties_of(cluster)["HeadNodeScripts"]
    assert names(steps) == [
        "install-job-tools.sh",
        "enable-containers.sh",
        "install-conda.sh",
        "conda-on-path.sh",
        "install-health-check.sh",
        "conda-environment.sh",
        "install-acceptance.sh",
    ]
    assert {"--python=/shared/miniforge3/envs/pytorch/bin/python", "--directories=/shared"} <= set(steps[-1]["Args"])
    assert (synth_warnings(cluster), nag_findings(cluster)) == ([], [])


def test_what_the_head_node_does_alone_replaces_no_compute_node():
    plain, cluster = (small_cluster(custom_slurm_settings={"PrologFlags": "X11"}) for _ in range(2))
    for each in (plain, cluster):
        conda = SharedConda(each.node.scope, "Conda", cluster=each, directory="/home/conda")
    conda.add_environment("pytorch", ENVIRONMENT)
    GpuHealthCheck(cluster.node.scope, "Health", cluster=cluster)
    AcceptanceTest(cluster.node.scope, "Acceptance", cluster=cluster)
    assert queues_of(cluster) == queues_of(plain)
    assert config_of(cluster)["Scheduling"]["SlurmSettings"]["CustomSlurmSettings"] == [
        {"PrologFlags": "X11,Alloc"},
        {"SchedulerParameters": "nohold_on_prolog_fail"},
    ]
    (parameter,) = only(template_of(cluster), "AWS::SSM::Document")["Properties"]["Content"]["parameters"].values()
    accepted = [text for text in ("", "cpu,gpu-2", "a'b", "a b") if re.match(parameter["allowedPattern"], text)]
    assert accepted == ["", "cpu,gpu-2"]


def test_one_synth_reports_every_mistake():
    cluster = small_cluster(boot_stub=False)
    stack = cluster.node.scope
    Containers(stack, "Containers", cluster=cluster)
    Containers(stack, "Again", cluster=cluster)
    environments = {"base": ENVIRONMENT, "../up": ENVIRONMENT, "text": "requirements.txt", "lost": "lost.yml"}
    SharedConda(stack, "Conda", cluster=cluster, environments=environments)
    SharedConda(stack, "Spaces", cluster=cluster, directory="/home/my conda", environments=["a.yml"])
    GpuHealthCheck(stack, "Health", cluster=cluster, time_limit=Duration.minutes(10))
    AcceptanceTest(stack, "Acceptance", cluster=cluster, min_bus_bandwidth={"gpu": 40, "cpu": "fast"})
    AcceptanceTest(stack, "Number", cluster=cluster, min_bus_bandwidth=40)
    errors = synth_errors(cluster)
    for expected in (
        "enable-containers.sh is for the head node or the login nodes, but this cluster has no boot stub",
        "Stack/Cluster has Containers already",
        "'base' cannot name an environment",
        "'../up' cannot name an environment",
        "is to come from requirements.txt",
        "lost.yml, which the script",
        "Only the head node would see /shared/miniforge3. Give a directory under /home.",
        "directory is '/home/my conda'",
        "environments is a list",
        "time_limit in seconds is 600. Give a whole number from 5 to 120.",
        "names the queue 'gpu'. Use cpu.",
        "min_bus_bandwidth of cpu is 'fast'",
        "min_bus_bandwidth is 40. Give it by queue",
    ):
        assert expected in errors


def test_the_page_shows_the_environment_that_the_example_jobs_come_with():
    assert f"```yaml\n{ENVIRONMENT.read_text()}```" in (Path(__file__).parents[2] / "docs/addons.md").read_text()


def test_the_acceptance_command_has_no_syntax_that_amazon_linuxs_python_lacks():
    ast.parse((ADD_ONS / "acceptance/accept.py").read_text(), feature_version=(3, 9))
