"""The cluster: its nodes and queues, its config document, and the provider that runs pcluster."""
