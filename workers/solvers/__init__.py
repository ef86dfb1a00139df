"""Solvers: search strategies that depend only on the interfaces in `base`."""
