import json

from aws_cdk import App, CfnParameter, Stack

from constructs_lib import ClusterUsers, LoginPool, User
from constructs_lib.cli.main import main
from tests.addons.user_nodes import public_key
from tests.example import config_of, small_cluster
from tests.synth import new_network, synth_errors, synth_warnings

ADA = User(name="ada", uid=2001, public_keys=[public_key(1, "it's $HOME")], sudo=True)
BOB = User(name="bob", uid=2002, public_keys=[public_key(2)])


def cluster_with(users, outdir=None):
    stack = Stack(App(outdir=outdir and str(outdir)), "Stack")
    cluster = small_cluster(new_network(stack), login_pools=[LoginPool()])
    if users is not None:
        ClusterUsers(stack, "Users", cluster=cluster, users=users)
    return cluster


def test_adding_and_removing_users_is_live_in_review(tmp_path, capsys):
    for name, users in {"none": None, "one": [ADA], "two": [ADA, BOB]}.items():
        cluster_with(users, tmp_path / name).node.root.synth()

    for old, new in [("none", "one"), ("one", "two"), ("two", "one"), ("one", "none")]:
        assert main(["review", str(tmp_path / old), str(tmp_path / new), "--json", "--fail-on", "drain"]) == 0
        assert json.loads(capsys.readouterr().out)["impact"] == "live"


def test_any_number_of_users_changes_only_one_hash_in_the_config():
    crowd = [User(name=f"user{n}", uid=3000 + n, public_keys=[public_key(n)]) for n in range(5000)]
    one, many = config_of(cluster_with([ADA])), config_of(cluster_with(crowd))

    hashes = [config["HeadNode"]["CustomActions"]["OnNodeUpdated"]["Args"].pop() for config in (one, many)]
    assert hashes[0] != hashes[1]
    assert one == many
    assert "CustomActions" not in one["Scheduling"]["SlurmQueues"][0]
    assert one["Scheduling"]["SlurmSettings"]["CustomSlurmSettings"] == [{"PrologFlags": "Alloc"}]


def test_every_mistake_is_listed_and_no_key_is_quoted():
    cluster = cluster_with(None)
    stack = Stack.of(cluster)
    token = CfnParameter(stack, "Token", type="Number")
    keys = [
        "-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n",
        public_key(1)[:-8],
        f"{public_key(1)}\n{public_key(2)}",
        public_key(1).replace("ssh-ed25519", "ssh-rsa"),
        token.value_as_string,
    ]
    users = [
        User(name="Ada Lovelace", uid=2001, sudo="no"),
        User(name="ubuntu", uid=1000),
        User(name="bob", uid=2001, public_keys=keys),
        User(name="bob", uid=token.value_as_number, public_keys=public_key(1)),
        User(name="eve", uid=65534),
    ]
    ClusterUsers(stack, "Users", cluster=cluster, users=users)
    ClusterUsers(stack, "More", cluster=cluster, users=["ada"])
    errors = synth_errors(cluster)

    for message in (
        "'Ada Lovelace' cannot name a user",
        "sudo of Ada Lovelace is 'no'",
        "already have a user or a group named ubuntu",
        "The uid of ubuntu is 1000",
        "The uid of bob is a value known only at deploy",
        "The uid of eve is 65534",
        "2 users have the name 'bob'",
        "2 users have the uid 2001",
        "Key 1 of bob is a private key",
        *(f"Key {number} of bob is not one whole OpenSSH public key" for number in (2, 3, 4, 5)),
        "public_keys of bob is not a list",
        "has ClusterUsers already",
        "users must be a list of User",
    ):
        assert message in errors
    assert "hush" not in errors


def test_a_uid_that_a_node_may_have_given_out_is_a_warning():
    (warning,) = synth_warnings(cluster_with([User(name="ada", uid=1001)]))
    assert "user-uid-low" in warning
