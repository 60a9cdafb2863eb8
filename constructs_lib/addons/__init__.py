"""What plugs into a cluster."""
