"""The solver registry. The API, CLI, metrics and worker all read it.

To add a solver, write a module with `async def solve(context)` and add one line to `SOLVERS`.
The CLI imports this module at start-up, so it uses only the standard library.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple


class SolverSpec(NamedTuple):
    module: str
    """The module in `workers.solvers` that defines `solve`."""
    supports_samples: bool = False
    backtracks: bool = True
    """Whether a search node may have several children."""
    prunes: bool = True
    """Whether a search abandons a turn that adds no new result."""
    matches_toolbench: bool = False
    """Whether to behave as ToolBench's published code does, so that scores are comparable.

    Generation is unconstrained, arguments are not validated, dead tools stay on offer, no
    calculator is added, repeated reads are not polls, and a give-up unwinds two levels.
    """
    default_limits: Mapping[str, int] = {}


SOLVERS = {
    "auto": SolverSpec("auto", supports_samples=True),
    "program": SolverSpec("program", supports_samples=True),
    "dfsdt": SolverSpec("dfsdt"),
    "react": SolverSpec("dfsdt", backtracks=False, prunes=False),
    "toolbench": SolverSpec(
        "dfsdt",
        prunes=False,
        matches_toolbench=True,
        default_limits={"max_depth": 4, "max_children": 2},
    ),
    "coa": SolverSpec("coa", supports_samples=True),
    "cot": SolverSpec("cot", supports_samples=True),
}

if TYPE_CHECKING:
    type SolverName = str
else:
    SolverName = Literal[*SOLVERS]
