"""Reference deployments, written with the public API only."""
