"""The Lambda behind an image pipeline."""
