"""Chain-of-Abstraction (Gao et al., arXiv 2401.17464).

The model generates a chain of steps with placeholders. `parser` extracts the steps, `graph` orders
them, `executor` runs them and `conclusion` produces the answer.

The error message of a failed step is part of the conclusion prompt and of its `basis` checksum, so
rewording one can prevent a stored task from resuming.
"""

from workers.solvers.coa.solver import run_chains, solve

__all__ = ["run_chains", "solve"]
