"""The dependency graph of a chain's steps. It depends only on the text, never on timing."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from itertools import takewhile

from workers.solvers.coa.steps import EquationStep, InvalidStep, Step

MAX_STEPS = 200


@dataclass(eq=False)
class Node:
    """One step, or the equations of a system."""

    steps: Sequence[Step]
    outputs: Sequence[str]
    """The placeholders that the node defines."""
    inputs: frozenset[str] = frozenset()
    """The placeholders whose values the node reads."""
    error: str | None = None
    """A validation error, found before execution."""
    is_write: bool = False
    predecessors: Sequence[Node] = field(default=(), repr=False)
    """The nodes that must succeed first, even if this node reads none of their values."""

    @property
    def text(self) -> str:
        return " ".join(step.text for step in self.steps)


class DependencyGraph:
    def __init__(
        self, validate_step: Callable[[Step], str | None], is_write: Callable[[Step], bool]
    ) -> None:
        """Create an empty graph. `validate_step` returns an error message for an invalid step."""
        self.nodes: list[Node] = []
        self._validate_step = validate_step
        self._is_write = is_write
        self._defined_names: set[str] = set()
        self._redefined_names: set[str] = set()
        self._pending_equations: list[Step] = []
        self._released_count = 0
        self._step_count = 0

    def add_step(self, step: Step) -> list[Node]:
        """Add `step`, and return the new nodes that may start once their inputs are resolved.

        The first write and all later nodes are deferred until `close`.
        """
        self._step_count += 1
        if self._step_count > MAX_STEPS:
            if self._step_count == MAX_STEPS + 1:
                self._add_node([step], [], f"a chain may have at most {MAX_STEPS} steps")
        elif isinstance(step, EquationStep):
            self._pending_equations.append(step)
        else:
            error = step.reason if isinstance(step, InvalidStep) else self._validate_step(step)
            self._add_node([step], [step.target] if step.target else [], error)
        self._add_solvable_equations()
        released_nodes = list(
            takewhile(lambda node: not node.is_write, self.nodes[self._released_count :])
        )
        self._released_count += len(released_nodes)
        return released_nodes

    def close(self) -> list[Node]:
        """Validate the complete chain, and return the deferred nodes."""
        while self._pending_equations:
            self._add_equation_system()
            self._add_solvable_equations()
        for node in self.nodes:
            if undefined := node.inputs - self._defined_names:
                node.error = node.error or f"{', '.join(sorted(undefined))} is never defined"
        deferred_nodes = self.nodes[self._released_count :]
        sorted_nodes = self._sort_topologically()
        invalid = next((node for node in self.nodes if node.error), None)
        last_write: list[Node] = []
        for index, node in enumerate(sorted_nodes):
            if node.is_write and invalid and not node.error:
                node.error = f"it was not sent, as {invalid.text} failed: {invalid.error}"
            if node in deferred_nodes:
                node.predecessors = sorted_nodes[:index] if node.is_write else last_write
            if node.is_write:
                last_write = [node]
        return deferred_nodes

    def find_dependencies(self, names: Set[str]) -> set[str]:
        """Return the placeholders `names` and all those that they depend on transitively."""
        dependencies = set(names)
        while True:
            nodes = [node for node in self.nodes if not dependencies.isdisjoint(node.outputs)]
            inputs = {name for node in nodes for name in node.inputs}
            if inputs <= dependencies:
                return dependencies
            dependencies |= inputs

    def _find_unknowns(self, equation: Step) -> frozenset[str]:
        return equation.placeholders - self._defined_names

    def _add_node(
        self, steps: Sequence[Step], outputs: list[str], error: str | None = None
    ) -> None:
        inputs = frozenset().union(*(step.placeholders for step in steps))
        if isinstance(steps[0], EquationStep):
            inputs -= set(outputs)
        if duplicates := self._defined_names.intersection(outputs):
            self._redefined_names |= duplicates
            outputs = []
        if ambiguous_names := duplicates or inputs & self._redefined_names:
            error = f"{', '.join(sorted(ambiguous_names))} is defined twice"
        self._defined_names.update(outputs)
        self.nodes.append(Node(steps, outputs, inputs, error, self._is_write(steps[0])))

    def _add_solvable_equations(self) -> None:
        """Add a node for each pending equation that has at most one unknown."""
        while equation := next(filter(self._is_solvable, self._pending_equations), None):
            self._pending_equations.remove(equation)
            outputs = sorted(self._find_unknowns(equation)) or [_get_last_placeholder(equation)]
            self._add_node([equation], outputs)

    def _is_solvable(self, equation: Step) -> bool:
        return len(self._find_unknowns(equation)) < 2

    def _add_equation_system(self) -> None:
        """Group the first pending equation with related ones until there is one per unknown."""
        system = [self._pending_equations.pop(0)]
        unknowns = self._find_unknowns(system[0])
        while len(system) < len(unknowns):
            related = [step for step in self._pending_equations if step.placeholders & unknowns]
            if not related:
                break
            equation = min(related, key=lambda step: len(self._find_unknowns(step) - unknowns))
            self._pending_equations.remove(equation)
            system.append(equation)
            unknowns |= self._find_unknowns(equation)
        error = None
        if len(system) < len(unknowns):
            error = f"one of {', '.join(sorted(unknowns))} is never defined, so many solutions fit"
        self._add_node(system, sorted(unknowns), error)

    def _sort_topologically(self) -> list[Node]:
        """Return the nodes in a stable topological order. Those blocked by a cycle get an error."""
        sorted_nodes, remaining = [], list(self.nodes)
        available_names: set[str] = set()
        while node := next(
            (node for node in remaining if node.error or node.inputs <= available_names), None
        ):
            remaining.remove(node)
            sorted_nodes.append(node)
            available_names.update(node.outputs)
        blocked_names = ", ".join(name for node in remaining for name in node.outputs)
        for node in remaining:
            node.error = f"there is a cycle among {blocked_names}"
        return sorted_nodes


def _get_last_placeholder(equation: Step) -> str:
    return max(equation.placeholders, key=lambda name: (equation.text.rfind(name), len(name)))
