"""Reserved instances for queues."""
