"""The Lambda environment in which pcluster runs."""
