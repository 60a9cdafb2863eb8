"""What the lifecycle tests share."""

ALWAYS = {"StopFleet": "always"}
SCRIPTS = {key: [{"Name": "new.sh", "Url": "s3://b/new"}] for key in ("HeadNodeScripts", "LoginNodeScripts")}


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
