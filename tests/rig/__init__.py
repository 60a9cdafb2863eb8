"""The local AWS that the demo and the end-to-end tests deploy to."""
