"""Random deploys, failures and crashes, and what must hold through all of them."""

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from constructs_lib.handlers.cluster.errors import PclusterError
from tests.handlers.cluster.cloudformation import Stack, properties
from tests.handlers.cluster.world import OWNER

NAMES = ["alpha", "beta", "theirs"]
EDITS = st.fixed_dictionaries(
    {},
    optional={
        "name": st.sampled_from(NAMES),
        "version": st.sampled_from(["3.15.1", "3.16.1"]),
        "nodes": st.integers(2, 6),
        "idle": st.sampled_from([5, 10]),
        "ami": st.sampled_from(["ami-1", "ami-2"]),
        "login": st.sampled_from(["m6i.large", "m7i.large"]),
        "second": st.booleans(),
        "strategy": st.sampled_from(["DRAIN", "TERMINATE"]),
        "StopFleet": st.sampled_from(["never", "when-idle", "always", "always"]),
        "Revision": st.sampled_from(["1", "2"]),
    },
)
FAULTS = st.dictionaries(
    st.integers(1, 120), st.sampled_from(["crash before", "crash after", "throttle", "error"]), max_size=2
)
ERRORS = {"throttle": PclusterError("Rate exceeded"), "error": RuntimeError("Something nobody foresaw")}


@seed(20261225)
class Deploys(RuleBasedStateMachine):
    @initialize(deliveries=st.integers(1, 2))
    def begin(self, deliveries):
        self.stack = Stack()
        self.stack.deliveries = deliveries
        self.world = self.stack.world
        self.world.add_cluster("theirs", "another-provider")
        self.arguments, self.stopped_by_hand, self.held_id = {}, set(), None

    @rule(
        edits=EDITS,
        faults=FAULTS,
        fates=st.lists(st.sampled_from([None, "fail", "stuck", "slow"]), max_size=2),
        ending=st.sampled_from([{}, {}, {"rollback": False}, {"breaks_afterwards": True}]),
        cancel_after=st.none() | st.none() | st.integers(1, 10),
        undo_by_update=st.booleans(),
    )
    def deploy(self, edits, faults, fates, ending, cancel_after, undo_by_update):
        world, arguments = self.world, self.arguments | edits
        world.faults = {world.calls + position: ERRORS.get(fault, fault) for position, fault in faults.items()}
        world.fates, world.acts = list(fates), []
        # CloudFormation cancels a request only to roll it back.
        cancel_after = cancel_after if ending.get("rollback", True) else None
        held = self.current()
        wanted = properties(**arguments)
        self.stack.deploy(wanted, cancel_after=cancel_after, undo_by_update=undo_by_update, **ending)
        if self.stack.properties is wanted:
            self.arguments, self.held_id = arguments, world.clusters[wanted["ClusterName"]].id
        elif held:
            assert world.clusters.get(held.name) is held, "a deploy that failed took the cluster away"

        policy = arguments.get("StopFleet", "never")
        for act in world.acts_of("stop") + world.acts_of("stop login"):
            assert policy == "always" or (policy == "when-idle" and act["jobs"] == 0), "a fleet was stopped unasked"
        for act in world.acts_of("terminate"):
            assert arguments.get("strategy") == "TERMINATE", "nodes were terminated unasked"
            assert "ROLLBACK" not in act["outer_status"]
        assert self.stack.status != "UPDATE_ROLLBACK_FAILED"
        self.assert_only_our_clusters_were_touched()
        # An inner stack that outlasts two hours, or an error in the very call, leaves the start to the next deploy.
        # So does a second failure for the login nodes, since it takes an update to start them.
        if "slow" in fates or "error" in faults.values() or (world.acts_of("stop login") and all(fates) and fates[1:]):
            self.deploy_again_in_peace()
        self.assert_no_fleet_is_left_stopped()

    def deploy_again_in_peace(self):
        self.world.faults, self.world.fates = {}, []
        for _ in range(400):
            self.world.tick()
        if self.stack.physical_id:
            self.stack.deploy(properties(**self.arguments, Fingerprints=["again"]))

    def assert_only_our_clusters_were_touched(self):
        assert all(act["owner"] == OWNER for act in self.world.acts if "owner" in act)
        assert "theirs" in self.world.clusters

    def assert_no_fleet_is_left_stopped(self):
        cluster = self.current()
        assert cluster is None or cluster.login_count == 2, "login nodes were left stopped"
        if cluster and cluster.id not in self.stopped_by_hand:
            assert not cluster.fleet.startswith("STOP"), "a fleet was left stopped"
        elif cluster:
            assert cluster.fleet == "STOPPED", "a fleet that the operator stopped was started"

    def current(self):
        cluster = self.stack.physical_id and self.world.clusters.get(self.stack.physical_id.split("/")[0])
        return cluster if cluster and cluster.id == self.held_id else None

    @precondition(lambda self: self.current())
    @rule(act=st.sampled_from(["jobs", "jobs", "stop", "delete"]))
    def operator(self, act):
        cluster = self.current()
        if act == "jobs":
            cluster.jobs = 3
        elif act == "stop":
            cluster.fleet, cluster.jobs = "STOPPED", 0
            self.stopped_by_hand.add(cluster.id)
        else:
            del self.world.clusters[cluster.name]

    @precondition(lambda self: self.stack.physical_id)
    @rule()
    def destroy(self):
        self.world.faults, self.world.fates, self.world.acts = {}, [], []
        name = self.stack.physical_id.split("/")[0]
        if self.stack.destroy()["Status"] == "SUCCESS":
            assert name not in self.world.clusters
            self.arguments = {}
        self.assert_only_our_clusters_were_touched()

    @invariant()
    def every_request_that_was_waited_for_is_answered_in_time(self):
        unanswered = [answer for answer in self.stack.answers if answer["Status"] is None]
        assert all(answer["Request"] != "Delete" and "ROLLBACK" not in answer["StackStatus"] for answer in unanswered)


TestDeploys = Deploys.TestCase
TestDeploys.settings = settings(
    max_examples=150,
    stateful_step_count=12,
    deadline=None,
    database=None,
    # Shrinking a failure takes minutes.
    phases=[Phase.generate],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
