"""A cluster's metrics, dashboard and alarms. ``node/`` runs on the nodes, with the standard library and boto3."""
