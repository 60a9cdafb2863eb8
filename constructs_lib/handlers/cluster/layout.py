"""Names that the construct and the handler share. Deployed clusters hold them, so none may change."""

OWNER_TAG = "pcluster-cdk:owner"
# On an AMI for as long as it has a claim: this key, a colon and the name of a provider's bucket.
IN_USE_TAG = "pcluster-cdk:in-use"

STATE_KEY = "state.json"
STUB_KEY = "boot/stub.sh"
SCRIPT_LIST_KEY = "boot/head-node.list"
LOGIN_LIST_KEY = "boot/login-nodes.list"
HEAD_SCRIPTS_PREFIX = "boot/head-node/"
FLEET_SCRIPTS_PREFIX = "boot/fleet/"

REPORT_LOG_PREFIX = "/pcluster-cdk/"
METRIC_NAMESPACE = "pcluster-cdk"
DRIFT_METRIC = "DiffersFromTemplate"
