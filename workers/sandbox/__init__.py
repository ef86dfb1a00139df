"""Runs a model's program in pydantic-monty, with no access to files, network or environment."""
