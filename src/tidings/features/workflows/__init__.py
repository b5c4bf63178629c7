"""Workflows, and their runs. Each step of a run makes an ordinary notification, whose origin is the run."""
