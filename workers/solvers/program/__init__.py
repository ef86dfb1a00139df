"""The model writes a program, and data goes through code instead of through the model."""

from workers.solvers.program.search import solve

__all__ = ["solve"]
