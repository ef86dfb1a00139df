"""Executes a chain as it streams: a step starts once it is parsed and its inputs are resolved."""

import asyncio
from collections.abc import Set
from typing import Self

from app.core.events import PlaceholderEvent, ResultEvent
from app.core.truncation import truncate_json
from workers.calculator import MathError
from workers.exceptions import LeaseLostError
from workers.solvers.base import SolverContext
from workers.solvers.coa.graph import DependencyGraph, Node
from workers.solvers.coa.parser import ChainParser
from workers.solvers.coa.references import PlaceholderError, to_json_value
from workers.solvers.coa.step_runner import StepRunner
from workers.solvers.coa.value_store import ValueStore

MAX_EVENT_VALUE_CHARS = 2000
"""The limit for a placeholder event's value. The call's result event has the entire value."""


class ChainExecutor:
    """Schedules the steps of one chain. Exiting the context cancels those still running."""

    def __init__(self, context: SolverContext, path: str) -> None:
        write_tools = {tool.name for tool in context.tools.offered_tools if tool.writes}
        self.parser = ChainParser(write_tools)
        self.store = ValueStore(context.tools)
        self.runner = StepRunner(context, path, self.store)
        self.graph = DependencyGraph(self.runner.validate_step, self.runner.is_write)
        self.errors: dict[Node, str] = {}
        self._context = context
        self._path = path
        self._pending_nodes: list[Node] = []
        self._running_tasks: set[asyncio.Task[None]] = set()
        self._outcomes: dict[Node | str, bool] = {}
        """For each finished node and placeholder, whether it succeeded."""
        self._interrupt: Exception | None = None
        """The first exception that ends the task instead of failing one step."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pending_nodes.clear()
        if self._running_tasks:
            for task in self._running_tasks:
                task.cancel()
            await asyncio.wait(self._running_tasks)

    @property
    def call_results(self) -> list[ResultEvent]:
        """The results in chain order, because the completion order may differ on replay."""
        results = self.runner.results
        names = [name for node in self.graph.nodes for name in node.outputs]
        return [results[name] for name in names if name in results]

    def feed_text(self, chunk: str) -> None:
        """Parse `chunk` and start the steps that are ready."""
        for step in self.parser.feed(chunk):
            self._pending_nodes += self.graph.add_step(step)
            self._start_ready_nodes()

    async def run_to_completion(self) -> None:
        """Run all remaining steps, including writes. The entire chain must be in the journal."""
        for step in self.parser.close():
            self._pending_nodes += self.graph.add_step(step)
        self._pending_nodes += self.graph.close()
        self._start_ready_nodes()
        await self.wait_for_steps()

    async def wait_for_steps(self) -> None:
        """Wait for every runnable step. No write is runnable before `run_to_completion`."""
        # After an interrupt, calls in flight still finish, so that their results are recorded.
        while self._running_tasks and not isinstance(self._interrupt, LeaseLostError):
            await asyncio.wait(self._running_tasks, return_when=asyncio.FIRST_COMPLETED)
        if self._interrupt:
            raise self._interrupt

    def check_resolved(self, names: Set[str]) -> None:
        """Raise `PlaceholderError` for the first failed step that the placeholders `names` need.

        If `names` is empty, every step is checked. Writes and steps that define no placeholder are
        always checked.
        """
        required_names = self.graph.find_dependencies(names)
        for node in self.graph.nodes:
            is_always_checked = not names or node.is_write or not node.outputs
            is_required = is_always_checked or not required_names.isdisjoint(node.outputs)
            if is_required and node in self.errors:
                is_unknown_tool = node.error and self.runner.is_unknown_tool(node.steps[0])
                message = f"{node.text}: {self.errors[node]}"
                raise PlaceholderError(message, "no_tool" if is_unknown_tool else "no_answer")
        if undefined := names - self.store.previews.keys():
            raise PlaceholderError(f"{', '.join(sorted(undefined))} is never defined")

    def _start_ready_nodes(self) -> None:
        if self._interrupt:
            return
        for node in [node for node in self._pending_nodes if self._is_ready(node)]:
            self._pending_nodes.remove(node)
            task = asyncio.create_task(self._run_node(node))
            self._running_tasks.add(task)
            task.add_done_callback(self._running_tasks.discard)

    def _is_ready(self, node: Node) -> bool:
        dependencies = (*node.inputs, *node.predecessors)
        return bool(node.error) or all(dependency in self._outcomes for dependency in dependencies)

    async def _run_node(self, node: Node) -> None:
        try:
            self._check_runnable(node)
            if node.is_write:
                texts = [self.parser.render_prose(), *(other.text for other in self.graph.nodes)]
                await self.store.paged_lists.preload_positions(" ".join(texts))
            await self.runner.run_steps(node.steps, node.inputs)
        except (PlaceholderError, MathError) as error:
            self.errors[node] = str(error)
        except Exception as interrupt:
            self._interrupt = self._interrupt or interrupt
            return
        self._emit_placeholder_events(node)
        self._outcomes |= dict.fromkeys((node, *node.outputs), node not in self.errors)
        self._start_ready_nodes()

    def _check_runnable(self, node: Node) -> None:
        """Raise `PlaceholderError` if `node` is invalid or one of its dependencies failed."""
        if node.error:
            raise PlaceholderError(node.error)
        if failed := sorted(name for name in node.inputs if not self._outcomes[name]):
            raise PlaceholderError(f"it needs {', '.join(failed)}, which could not be filled")
        for predecessor in node.predecessors:
            if not self._outcomes[predecessor]:
                raise PlaceholderError(f"it was not run, as {predecessor.text} failed before it")

    def _emit_placeholder_events(self, node: Node) -> None:
        for name in node.outputs or [node.steps[0].target or "step"]:
            value = None if node in self.errors else self.store.previews[name]
            self._context.emit_event(
                PlaceholderEvent(
                    path=f"{self._path}/{name}",
                    name=name,
                    step=node.text,
                    value=truncate_json(to_json_value(value), MAX_EVENT_VALUE_CHARS),
                    error=self.errors.get(node),
                )
            )
