"""Slurm's accounting, and the database that holds it."""
