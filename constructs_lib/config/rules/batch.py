"""The AWS Batch scheduler, which pcluster took until 3.15."""

from constructs_lib.config.rules.cluster import Cluster
from constructs_lib.config.rules.registry import Problems, rule

_SLURM_ONLY = (
    "Scheduling.SlurmQueues",
    "Scheduling.SlurmSettings",
    "HeadNode.CustomActions.OnNodeUpdated",
    "DirectoryService",
    "LoginNodes",
)


@rule(
    "scheduler",
    "error",
    "Queues or settings that do not belong to the chosen scheduler.",
    "no_coexist_schedulers",
    "right_scheduler_schema",
    "no_settings_for_batch",
    "LoginNodesSchedulerValidator",
)
def _scheduler(cluster: Cluster) -> Problems:
    scheduler = cluster.root["Scheduling.Scheduler"].text()
    foreign = {"slurm": ("Scheduling.AwsBatchQueues", "Scheduling.AwsBatchSettings"), "awsbatch": _SLURM_ONLY}
    for setting in map(cluster.root.__getitem__, foreign.get(scheduler or "", ())):
        if setting.present:
            yield setting, f"{setting.key} cannot be used with the {scheduler} scheduler. Remove it."
    queues = cluster.root["Scheduling.AwsBatchQueues"]
    if scheduler == "awsbatch" and queues.absent:
        yield queues, "The awsbatch scheduler has no AwsBatchQueues. Add them, or use Scheduler: slurm."


@rule("scheduler-batch", "warning", "The AWS Batch scheduler, of which only the schema is checked.")
def _batch(cluster: Cluster) -> Problems:
    setting = cluster.root["Scheduling.Scheduler"]
    if setting.text() == "awsbatch":
        yield setting, "pcluster 3.15 is the last to take awsbatch, and few rules here look at it. Move to slurm."
