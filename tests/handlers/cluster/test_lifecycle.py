"""Each way in which a create, an update, a replacement or a delete can go."""

import json
import logging

import pytest

from constructs_lib.handlers.cluster.documents import only_asked_changes
from constructs_lib.handlers.cluster.errors import PclusterError
from constructs_lib.handlers.cluster.layout import LOGIN_LIST_KEY, STUB_KEY
from tests.handlers.cluster.cloudformation import Stack, properties
from tests.handlers.cluster.world import Crash, FakeAccount, FakePcluster

ALWAYS = {"StopFleet": "always"}
SCRIPTS = {key: [{"Name": "new.sh", "Url": "s3://b/new"}] for key in ("HeadNodeScripts", "LoginNodeScripts")}


@pytest.fixture
def stack():
    return Stack()


@pytest.fixture
def running(stack):
    """A stack whose cluster, alpha, has two jobs."""
    assert stack.deploy(properties())["Status"] == "SUCCESS"
    stack.world.clusters["alpha"].jobs = 2
    stack.world.acts.clear()
    return stack


def acts(stack):
    return [f"{act['what']} {act.get('name', '')}".strip() for act in stack.world.acts]


def deployed(stack, name="alpha"):
    queue = stack.world.clusters[name].config["Scheduling"]["SlurmQueues"][0]
    return int(queue["ComputeResources"][0]["MaxCount"]), queue["Image"]["CustomAmi"]


def assert_refused_untouched(stack, wanted, *words):
    reason = stack.deploy(wanted)["Reason"]
    assert all(word in reason for word in words), reason
    assert (stack.status, acts(stack)) == ("UPDATE_ROLLBACK_COMPLETE", [])
    assert stack.world.drift is False


class TestCreate:
    def test_it_gives_the_attributes_and_prepares_the_account(self, stack):
        answer = stack.deploy(properties(second=True))
        assert answer["Data"] == {
            "ClusterName": "alpha",
            "Drift": "none",
            "HeadNodeInstanceId": "i-alpha",
            "HeadNodePrivateIp": "10.0.0.5",
            "DefaultUser": "ubuntu",
            "LogGroup": "/logs/arn:alpha/0",
        }
        assert acts(stack) == ["spot role", "create alpha"]
        assert stack.world.marked_images == {"ami-1"}
        assert STUB_KEY in stack.world.bucket

    @pytest.mark.parametrize("owner", [None, "another-provider"])
    def test_a_taken_name_is_left_alone_through_the_rollback(self, stack, owner):
        stack.world.add_cluster("alpha", owner)
        assert "is taken" in stack.deploy(properties())["Reason"]
        assert (stack.status, acts(stack)) == ("ROLLBACK_COMPLETE", [])

    def test_an_event_delivered_twice_acts_once(self, stack):
        stack.deliveries = 2
        stack.deploy(properties())
        stack.deploy(properties(nodes=5))
        stack.destroy()
        assert acts(stack) == ["create alpha", "update alpha", "delete alpha"]

    def test_a_failure_names_its_cause_and_its_logs_which_outlive_the_rollback(self, stack):
        stack.world.fates = ["fail"]
        reason = stack.deploy(properties(DeletionProtection="true"))["Reason"]
        assert "HeadNodeWaitCondition: planned fail" in reason
        assert "/logs/arn:alpha/0" in reason
        assert (stack.status, stack.world.clusters, stack.world.bucket) == ("ROLLBACK_COMPLETE", {}, {})
        assert stack.world.log_groups == {"/logs/arn:alpha/0"}

    def test_with_no_rollback_the_failed_cluster_stays_and_the_retry_works(self, stack):
        stack.world.fates = ["fail"]
        stack.deploy(properties(), rollback=False)
        assert stack.world.clusters["alpha"].status == "CREATE_FAILED"
        assert stack.deploy(properties())["Status"] == "SUCCESS"
        assert stack.answers[-1]["Request"] == "Delete"
        assert stack.world.clusters["alpha"].status == "CREATE_COMPLETE"

    def test_a_retry_takes_over_a_creation_that_outlasted_the_hour(self, stack):
        stack.world.fates = ["slow"]
        assert "waiting for the stack alpha" in stack.deploy(properties(), rollback=False)["Reason"]
        assert stack.world.now < 3600
        assert stack.deploy(properties(nodes=6))["Status"] == "SUCCESS"
        assert (acts(stack), deployed(stack)) == (["create alpha", "update alpha"], (6, "ami-1"))

    def test_a_cancelled_creation_is_deleted_under_the_id_that_cloudformation_makes_up(self, stack):
        assert stack.deploy(properties(), cancel_after=2) is None
        assert (stack.status, stack.world.clusters) == ("ROLLBACK_COMPLETE", {})

    def test_every_validation_error_is_reported(self, stack):
        stack.world.objections = lambda config: [("First", "a" * 300), ("Second", "b" * 300)]
        reason = stack.deploy(properties())["Reason"]
        assert f"- First: {'a' * 300}\n- Second: {'b' * 300}" in reason
        assert acts(stack) == []

    def test_what_does_not_fit_is_in_a_log_that_the_message_names(self, stack):
        stack.world.objections = lambda config: [(f"Validator{number}", "é" * 200) for number in range(30)]
        answer = stack.deploy(properties())
        assert len(json.dumps(answer)) < 3400
        assert "Validator0" in answer["Reason"]
        assert answer["Reason"].endswith("the log group /pcluster-cdk/alpha, stream request-0.")
        assert "Validator29" in stack.world.reports[0]

    def test_a_layer_of_another_version_is_refused(self, stack):
        stack.world.outer_status, stack.world.layer_version = "CREATE_IN_PROGRESS", "3.15.1"
        assert "layer holds pcluster 3.15.1" in stack.send("Create", properties(), None, None)["Reason"]


class TestUpdate:
    def test_no_change_is_a_success(self, running):
        assert running.deploy(properties(Fingerprints=["new"]))["PhysicalResourceId"] == running.physical_id
        assert (running.status, acts(running)) == ("UPDATE_COMPLETE", [])

    def test_live_and_draining_changes_go_through(self, running):
        running.deploy(properties(nodes=8, ami="ami-2"))
        assert (acts(running), deployed(running)) == (["update alpha"], (8, "ami-2"))
        assert running.world.marked_images == {"ami-1", "ami-2"}

    def test_a_shrink_is_refused_with_both_ways_forward(self, running):
        assert_refused_untouched(
            running, properties(nodes=2), "gpu.ComputeResources.c.MaxCount", "stop_fleet=", "TERMINATE"
        )

    def test_terminate_is_not_offered_where_it_would_not_help(self, running):
        assert "TERMINATE" not in running.deploy(properties(idle=5))["Reason"]

    def test_terminate_shrinks_a_queue_with_the_fleet_running(self, running):
        running.deploy(properties(nodes=2, strategy="TERMINATE"))
        assert (acts(running), deployed(running)) == (["update alpha", "terminate alpha"], (2, "ami-1"))

    def test_terminate_does_not_outlast_the_template_that_gave_it(self):
        deployed = {"Scheduling": {"SlurmSettings": {"QueueUpdateStrategy": "TERMINATE"}, "Scheduler": "slurm"}}
        template = {"Scheduling": {"Scheduler": "slurm"}}
        assert only_asked_changes(deployed, template, template) == template

    def test_a_frozen_field_is_refused_with_the_way_forward(self, running):
        assert_refused_untouched(
            running, properties(head="m7i.large", idle=5, **ALWAYS), "HeadNode.InstanceType", "cluster_name"
        )

    def test_the_dry_run_comes_before_the_stop(self, running):
        running.world.objections = lambda config: (
            [("Bad", "no")] * (config["Scheduling"]["SlurmSettings"]["ScaledownIdletime"] == "5")
        )
        assert_refused_untouched(running, properties(idle=5, **ALWAYS), "Bad: no")

    def test_when_idle_spares_running_jobs(self, running):
        assert_refused_untouched(running, properties(idle=5, StopFleet="when-idle"), "2 job(s) are running")
        running.world.clusters["alpha"].jobs = 0
        running.deploy(properties(idle=5, StopFleet="when-idle"))
        assert acts(running) == ["stop alpha", "update alpha", "start alpha"]

    @pytest.mark.parametrize("fate", ["fail", "stuck"])
    @pytest.mark.parametrize("rollback", [True, False])
    def test_the_fleet_is_put_back_after_a_failure(self, running, fate, rollback):
        running.world.fates = [fate]
        assert f"planned {fate}" in running.deploy(properties(idle=5, **ALWAYS), rollback=rollback)["Reason"]
        assert acts(running)[-1] == "start alpha"
        assert running.status == ("UPDATE_ROLLBACK_COMPLETE" if rollback else "UPDATE_FAILED")

    @pytest.mark.parametrize("options", [{}, ALWAYS])
    def test_a_fleet_that_the_operator_stopped_stays_stopped(self, running, options):
        running.world.clusters["alpha"].fleet = "STOPPED"
        assert running.deploy(properties(idle=5, **options))["Status"] == "SUCCESS"
        assert acts(running) == ["update alpha"]

    def test_login_nodes_stop_under_the_same_opt_in_and_start_again(self, running):
        assert_refused_untouched(running, properties(login="m7i.large"), "login nodes stopped", "stop_fleet=")
        assert_refused_untouched(running, properties(login="m7i.large", StopFleet="when-idle"), "2 job(s)")
        assert running.deploy(properties(login="m7i.large", **ALWAYS))["Data"]["Drift"] == "none"
        assert acts(running) == ["update alpha", "stop login alpha", "update alpha"]
        assert running.world.clusters["alpha"].login_count == 2

    @pytest.mark.parametrize("fates", [["fail"], [None, "fail"], [None, "stuck"], [None, "fail", "fail"]])
    def test_login_nodes_are_put_back_after_a_failure(self, running, fates):
        running.world.fates = fates.copy()
        assert f"planned {fates[-1]}" in running.deploy(properties(login="m7i.large", idle=5, **ALWAYS))["Reason"]
        cluster = running.world.clusters["alpha"]
        assert (running.status, cluster.login_count, running.world.drift) == ("UPDATE_ROLLBACK_COMPLETE", 2, False)
        assert not cluster.fleet.startswith("STOP")

    def test_a_new_version_under_the_same_name_is_refused_with_the_steps(self, running):
        assert_refused_untouched(running, properties(version="3.16.2"), 'back to "3.16.1"', "change cluster_name")

    def test_a_cluster_deleted_by_hand_is_made_anew_only_on_request(self, running):
        del running.world.clusters["alpha"]
        assert "no longer exists" in running.deploy(properties(nodes=5))["Reason"]
        assert running.status == "UPDATE_ROLLBACK_COMPLETE"
        running.deploy(properties(nodes=5, Revision="2"))
        assert (acts(running), deployed(running)) == (["create alpha"], (5, "ami-1"))

    def test_a_cluster_that_fails_as_it_is_made_anew_is_taken_away(self, running):
        del running.world.clusters["alpha"]
        running.world.fates = ["fail"]
        running.deploy(properties(Revision="2"))
        assert (running.status, running.world.clusters) == ("UPDATE_ROLLBACK_COMPLETE", {})

    def test_a_namesake_that_took_its_place_is_left_alone(self, running):
        running.world.add_cluster("alpha")
        running.deploy(properties(nodes=5, Revision="2"))
        running.destroy()
        assert (running.status, acts(running)) == ("DELETE_COMPLETE", [])

    def test_what_failed_with_no_rollback_is_still_asked_for(self, running):
        running.world.fates = ["fail"]
        running.deploy(properties(nodes=8), rollback=False)
        running.properties = properties(nodes=8)
        running.deploy(properties(nodes=8, ami="ami-2"))
        assert deployed(running) == (8, "ami-2")


class TestRollback:
    @pytest.mark.parametrize("strategy", ["DRAIN", "TERMINATE"])
    def test_it_undoes_what_it_can_ends_no_job_and_says_what_is_left(self, stack, strategy):
        stack.deploy(properties(strategy=strategy, **ALWAYS))
        stack.deploy(properties(nodes=8, ami="ami-2", second=True, **ALWAYS), breaks_afterwards=True)
        assert (stack.status, deployed(stack)) == ("UPDATE_ROLLBACK_COMPLETE", (8, "ami-1"))
        assert not stack.world.acts_of("stop") + stack.world.acts_of("terminate")
        for place in (stack.answers[-1]["Data"]["Drift"], stack.world.reports[-1]):
            assert all(word in place for word in ("MaxCount", "spot", "revision"))
        assert stack.world.drift is True

    def test_a_leftover_blocks_no_unrelated_update_until_a_revision_reconciles_it(self, running):
        running.deploy(properties(nodes=8), breaks_afterwards=True)
        running.world.objections = lambda config: [("Size", "8 > 4")] * ('"8"' in json.dumps(config))
        assert "MaxCount" in running.deploy(properties(ami="ami-2"))["Data"]["Drift"]
        assert deployed(running) == (8, "ami-2")
        assert "stop_fleet=" in running.deploy(properties(ami="ami-2", Revision="2"))["Reason"]
        assert running.deploy(properties(ami="ami-2", Revision="2", **ALWAYS))["Data"]["Drift"] == "none"
        assert (deployed(running), running.world.drift) == ((4, "ami-2"), False)

    def test_a_corrected_retry_replaces_the_queue_that_was_left(self, running):
        running.deploy(properties(second=True), breaks_afterwards=True)
        corrected = properties(second=True)
        del corrected["ClusterConfiguration"]["Scheduling"]["SlurmQueues"][1]["CapacityType"]
        assert running.deploy(corrected)["Data"]["Drift"] == "none"

    def test_a_forgotten_reservation_is_explained(self, running):
        def forgotten(config):
            raise PclusterError("Invalid cluster configuration: The capacity reservation ID 'cr-0abc' was not found")

        running.world.objections = forgotten
        assert_refused_untouched(running, properties(nodes=8), "cr-0abc", "Take it out", "revision")

    def test_scripts_that_failed_half_way_are_reported_until_the_next_update(self, running):
        running.world.fates = ["fail"]
        running.deploy(properties(ami="ami-2", **SCRIPTS))
        assert "scripts did to the head node" in running.answers[-1]["Data"]["Drift"]
        assert running.deploy(properties(nodes=5))["Data"]["Drift"] == "none"

    @pytest.mark.parametrize(
        ("wanted", "options"),
        [
            (properties("beta", **ALWAYS, **SCRIPTS), {"breaks_afterwards": True}),
            (properties(idle=5, StopFleet="when-idle", **SCRIPTS), {"rollback": False}),
        ],
    )
    def test_scripts_that_were_refused_or_rolled_back_are_in_no_list(self, running, wanted, options):
        running.deploy(wanted, **options)
        assert running.world.bucket[LOGIN_LIST_KEY] == ""

    def test_it_succeeds_when_the_undoing_itself_fails(self, running):
        running.world.fates = [None, "fail"]
        running.deploy(properties(ami="ami-2"), breaks_afterwards=True)
        assert (running.status, running.world.drift) == ("UPDATE_ROLLBACK_COMPLETE", True)
        assert running.answers[-1]["Data"]["HeadNodeInstanceId"] == "i-alpha"

    def test_it_carries_on_from_an_update_that_outlasted_the_hour(self, running):
        running.world.fates = ["slow"]
        assert "Gave up after 50 minutes" in running.deploy(properties(idle=5, **ALWAYS))["Reason"]
        assert acts(running) == ["stop alpha", "update alpha", "update alpha", "start alpha"]
        assert (running.status, running.world.drift) == ("UPDATE_ROLLBACK_COMPLETE", False)


class TestReplace:
    def test_the_old_fleet_stops_first_and_the_old_cluster_goes_last(self, running):
        running.deploy(properties("beta", "3.16.2", **ALWAYS))
        assert acts(running) == ["stop alpha", "create beta", "delete alpha"]
        assert list(running.world.clusters) == ["beta"]

    def test_it_needs_the_opt_in(self, running):
        assert_refused_untouched(running, properties("beta"), "ends its jobs", "stop_fleet=")
        assert_refused_untouched(running, properties("beta", StopFleet="when-idle"), "2 job(s)")

    def test_a_downgrade_or_a_new_role_path_is_refused_with_the_steps(self, running):
        assert_refused_untouched(running, properties("beta", "3.15.1", **ALWAYS), "To downgrade, remove the cluster")
        prefix = {"Iam": {"ResourcePrefix": "/team/"}}
        assert_refused_untouched(running, properties("beta", config=prefix, **ALWAYS), "iam_resource_prefix")

    def test_a_taken_name_stops_nothing(self, running):
        running.world.add_cluster("beta")
        assert_refused_untouched(running, properties("beta", **ALWAYS), "is taken")

    @pytest.mark.parametrize(
        ("old", "words"),
        [
            ({"home": False}, "accept_home_loss=True"),
            ({"DeletionProtection": "true"}, "deletion protection"),
            ({"config": {"SharedStorage": [{"Name": "h", "MountDir": "/home", "StorageType": "Ebs"}]}}, "Retain"),
        ],
    )
    def test_it_loses_nothing_unasked(self, stack, old, words):
        stack.deploy(properties(**old))
        stack.world.acts.clear()
        assert_refused_untouched(stack, properties("beta", **ALWAYS), words)

    def test_storage_is_judged_as_the_cluster_has_it_not_as_the_template_says(self, running):
        running.world.clusters["alpha"].config["SharedStorage"].append(
            {"Name": "d", "MountDir": "/d", "StorageType": "Efs"}
        )
        assert "pcluster made its storage d" in running.deploy(properties("beta", **ALWAYS))["Reason"]
        assert acts(running) == []

    def test_a_name_cannot_go_back_to_a_cluster_that_was_not_deleted(self, running):
        running.world.fates = [None, "fail"]
        running.deploy(properties("beta", **ALWAYS))
        running.world.acts.clear()
        assert_refused_untouched(running, properties("alpha", **ALWAYS), "once replaced")

    @pytest.mark.parametrize("shares_a_reservation", [False, True])
    def test_a_broken_cluster_is_replaced_unless_it_holds_the_reservation(self, stack, shares_a_reservation):
        config = {"Reserved": {"CapacityReservationId": "cr-1"}} if shares_a_reservation else {}
        stack.deploy(properties(config=config))
        stack.world.clusters["alpha"].status = "DELETE_FAILED"
        answer = stack.deploy(properties("beta", config=config, **ALWAYS))
        assert ("may fill the reservation" in answer.get("Reason", "")) == shares_a_reservation
        assert list(stack.world.clusters) == ["alpha" if shares_a_reservation else "beta"]

    def test_the_loss_of_home_can_be_accepted(self, stack):
        stack.deploy(properties(home=False))
        assert stack.deploy(properties("beta", AcceptHomeLoss="true", **ALWAYS))["Status"] == "SUCCESS"

    @pytest.mark.parametrize(
        ("fates", "options"),
        [
            (["fail"], {}),
            (["slow"], {}),
            ([], {"cancel_after": 5}),
            ([], {"breaks_afterwards": True}),
            ([], {"breaks_afterwards": True, "undo_by_update": True}),
        ],
    )
    def test_the_old_cluster_runs_again_if_the_new_one_does_not_stand(self, running, fates, options):
        old_id, running.world.fates = running.physical_id, fates
        running.deploy(properties("beta", "3.16.2", **ALWAYS), **options)
        assert sorted(acts(running)) == ["create beta", "delete beta", "start alpha", "stop alpha"]
        assert (running.status, running.physical_id) == ("UPDATE_ROLLBACK_COMPLETE", old_id)
        assert list(running.world.clusters) == ["alpha"]


class TestAdopt:
    @pytest.fixture
    def theirs(self, stack):
        """A stack, and a cluster that the pcluster command made, with a number where a template has text."""
        config = properties()["ClusterConfiguration"]
        config["Scheduling"]["SlurmSettings"]["ScaledownIdletime"] = 10
        stack.world.add_cluster("alpha", config=config)
        return stack

    def test_it_changes_nothing_and_then_manages_the_cluster(self, theirs):
        assert theirs.deploy(properties(Adopt="alpha"))["Data"]["Drift"] == "none"
        assert acts(theirs) == []
        theirs.deploy(properties(nodes=8, Adopt="alpha"))
        assert "Tags" not in theirs.world.clusters["alpha"].config
        theirs.destroy()
        assert acts(theirs) == ["update alpha", "delete alpha"]

    def test_a_difference_is_drift(self, theirs):
        assert "MaxCount" in theirs.deploy(properties(nodes=8, Adopt="alpha"))["Data"]["Drift"]
        assert acts(theirs) == []

    @pytest.mark.parametrize("options", [{"breaks_afterwards": True}, {"cancel_after": 0}])
    @pytest.mark.parametrize("is_nested", [False, True])
    def test_rolling_it_back_deletes_nothing(self, theirs, options, is_nested):
        theirs.world.is_nested = is_nested
        theirs.deploy(properties(Adopt="alpha"), **options)
        assert (theirs.status, acts(theirs), theirs.world.bucket) == ("ROLLBACK_COMPLETE", [], {})

    @pytest.mark.parametrize(
        ("wanted", "words"),
        [
            (properties("beta", Adopt="beta"), "no ParallelCluster cluster named beta"),
            (properties(version="3.15.1", Adopt="alpha"), 'pcluster_version="3.16.1"'),
            (properties(head="m7i.large", Adopt="alpha"), "HeadNode.InstanceType"),
        ],
    )
    def test_a_mismatch_is_refused(self, theirs, wanted, words):
        assert words in theirs.deploy(wanted)["Reason"]
        assert (theirs.status, acts(theirs)) == ("ROLLBACK_COMPLETE", [])

    def test_another_stacks_cluster_cannot_be_adopted(self, theirs):
        theirs.world.clusters["alpha"].owner = "another-provider"
        assert "belongs to the stack" in theirs.deploy(properties(Adopt="alpha"))["Reason"]

    def test_the_option_stays_until_the_cluster_has_been_replaced(self, theirs):
        theirs.deploy(properties(Adopt="alpha"))
        assert_refused_untouched(theirs, properties("beta", **ALWAYS), 'Keep adopt="alpha"')
        theirs.deploy(properties("beta", Adopt="alpha", **ALWAYS))
        assert theirs.deploy(properties("beta"))["Status"] == "SUCCESS"
        assert acts(theirs) == ["stop alpha", "create beta", "delete alpha"]


class TestDelete:
    @pytest.mark.parametrize(("delete_logs", "left"), [("true", 0), ("false", 1)])
    def test_it_leaves_only_the_logs_that_it_is_told_to(self, stack, delete_logs, left):
        stack.deploy(properties(DeleteLogs=delete_logs))
        stack.destroy()
        assert (stack.world.clusters, stack.world.bucket, len(stack.world.log_groups)) == ({}, {}, left)
        assert stack.world.marked_images == set()

    def test_protection_holds_until_the_cluster_is_gone(self, stack):
        stack.deploy(properties(DeletionProtection="true"))
        assert "pcluster delete-cluster --cluster-name alpha" in stack.destroy()["Reason"]
        del stack.world.clusters["alpha"]
        assert stack.destroy()["Status"] == "SUCCESS"

    def test_it_reports_what_blocked_it_and_can_be_tried_again(self, running):
        running.world.fates = ["fail"]
        assert (
            "could not be deleted (DELETE_FAILED):\n- HeadNodeWaitCondition: planned fail"
            in running.destroy()["Reason"]
        )
        assert running.destroy()["Status"] == "SUCCESS"


class TestFaults:
    @pytest.mark.parametrize("fault", ["crash before", "crash after", PclusterError("Rate exceeded")])
    @pytest.mark.parametrize(
        "wanted",
        [properties(idle=5, login="m7i.large", **ALWAYS), properties("beta", **ALWAYS)],
        ids=["update", "rename"],
    )
    def test_a_fault_at_any_call_changes_nothing_of_the_outcome(self, wanted, fault):
        for position in range(1, 1000):
            stack = Stack()
            stack.deploy(properties())
            stack.world.faults = {stack.world.calls + position: fault}
            assert stack.deploy(wanted)["Status"] == "SUCCESS", position
            (cluster,) = stack.world.clusters.values()
            assert cluster.login_count == 2
            assert (cluster.name, cluster.fleet in ("RUNNING", "START_REQUESTED", "STARTING")) == (
                wanted["ClusterName"],
                True,
            )
            if stack.world.faults:
                break
        assert 20 < position < 999

    def test_a_step_that_always_dies_is_reported_and_fails_no_rollback(self, running, monkeypatch):
        def die(*args):
            raise Crash

        monkeypatch.setattr(FakePcluster, "deployed_config", die)
        assert "died at the same step five times: signal: killed" in running.deploy(properties(nodes=8))["Reason"]
        assert running.status == "UPDATE_ROLLBACK_COMPLETE"

    def test_a_denial_is_waited_out_for_a_minute_and_then_reported(self, running, monkeypatch):
        def deny(*args):
            raise RuntimeError("AccessDenied: not authorized to perform ec2:CreateTags")

        monkeypatch.setattr(FakeAccount, "mark_images_in_use", deny)
        started = running.world.now
        assert "ec2:CreateTags" in running.deploy(properties(nodes=8), rollback=False)["Reason"]
        assert running.world.now - started == 60

    def test_no_credential_reaches_a_log_or_a_message(self, stack, caplog):
        caplog.set_level(logging.DEBUG)
        stack.world.objections = lambda config: [("Url", "cannot read https://user:hunter2@host/s.sh?token=hunter2")]
        answer = stack.deploy(properties())
        assert "cannot read https://host/s.sh" in caplog.text
        for secret in ("hunter2", "X-Amz-Signature"):
            assert secret not in caplog.text + answer["Reason"] + "".join(stack.world.reports)
