"""A cluster's metrics, dashboard and alarms."""
