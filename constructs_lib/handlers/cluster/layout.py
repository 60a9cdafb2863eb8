"""Names that the construct, the handler and the command share. Deployed clusters hold them, so none may change."""

RESOURCE_TYPE = "Custom::ParallelCluster"
OWNER_TAG = "pcluster-cdk:owner"

STATE_KEY = "state.json"
STUB_KEY = "boot/stub.sh"
SCRIPT_LIST_KEY = "boot/head-node.list"
LOGIN_LIST_KEY = "boot/login-nodes.list"
HEAD_SCRIPTS_PREFIX = "boot/head-node/"
FLEET_SCRIPTS_PREFIX = "boot/fleet/"

REPORT_LOG_PREFIX = "/pcluster-cdk/"
# By these `status` tells a report of drift from one of failure, and finds the stack that declares a cluster.
DRIFT_ADVICE = " Deploy with a new `revision` to reconcile the two."
NAME_OUTPUT_DESCRIPTION = "The cluster's name, for the pcluster command"
METRIC_NAMESPACE = "pcluster-cdk"
DRIFT_METRIC = "DiffersFromTemplate"
