"""What every construct needs from CDK: reporting, acknowledgements and lazy values."""
