"""Validates and executes individual steps whose inputs are resolved."""

from collections.abc import Sequence, Set
from typing import Any

from app.core.events import ResultEvent, ToolCall
from app.core.tool import JsonObject, Tool
from workers import calculator
from workers.solvers.base import SolverContext
from workers.solvers.coa.arguments import list_references, substitute_references
from workers.solvers.coa.binding import bind_arguments, find_ambiguous_placeholder
from workers.solvers.coa.references import (
    REFERENCE,
    PlaceholderError,
    Reference,
    format_value,
    substitute_numbers,
)
from workers.solvers.coa.steps import CallStep, EntityStep, EquationStep, SearchStep, Step
from workers.solvers.coa.value_store import ValueStore
from workers.solvers.documents import extract_passages, get_document_operation

PASSAGE_TITLE, PASSAGE_TEXT = range(2)


class StepRunner:
    def __init__(self, context: SolverContext, path: str, store: ValueStore) -> None:
        self.results: dict[str, ResultEvent] = {}
        """The result of each tool call, by placeholder."""
        self._context = context
        self._path = path
        self._store = store
        self._is_resumed = False
        self._tools = {tool.name: tool for tool in context.tools.offered_tools}

    def validate_step(self, step: Step) -> str | None:
        """Return an error message if `step` is known to be invalid before any call is sent."""
        tool = self._find_tool(step)
        if not isinstance(step, CallStep):
            return None if tool else "no source of documents is on offer"
        if tool is None:
            # Only the tool executor can distinguish a withheld write tool from a nonexistent one.
            may_be_withheld = self._context.tools.writes_withheld
            return None if may_be_withheld else f"there is no tool named {step.tool}"
        try:
            arguments = bind_arguments(step, tool)
        except PlaceholderError as error:
            return str(error)
        required = tool.parameters.get("required", ())
        if missing := [name for name in required if name not in arguments]:
            return f"{tool.name} needs {', '.join(missing)}"
        # If a write is already recorded, an earlier run accepted this chain.
        self._is_resumed |= self._find_recorded_write(step) is not None
        if (name := find_ambiguous_placeholder(arguments, tool)) and not self._is_resumed:
            return f'"{name}" in a write is ambiguous: write "{{{name}}}" for its value'
        return None

    def is_unknown_tool(self, step: Step) -> bool:
        return isinstance(step, CallStep) and step.tool not in self._tools

    def is_write(self, step: Step) -> bool:
        return bool((tool := self._find_tool(step)) and tool.writes)

    def get_passages(self, name: str) -> list[tuple[str, str]] | None:
        """Return the passages of the placeholder `name`, or None if it is not a search result."""
        result = self.results.get(name)
        if result and result.ok and get_document_operation(self._tools[result.tool]) == "search":
            return extract_passages(result)
        return None

    async def run_steps(self, steps: Sequence[Step], inputs: Set[str]) -> None:
        """Execute one step or a system of equations, and store the values that it defines.

        Raises `PlaceholderError` or `MathError`.
        """
        step = steps[0]
        match step:
            case CallStep():
                result = await self._call_tool(step, await self._build_arguments(step))
                self._store.add_result(str(step.target), result)
            case SearchStep():
                query = await self._interpolate_text(step.query, PASSAGE_TITLE)
                result = await self._call_tool(step, {"query": query})
                self._store.add_result(str(step.target), result)
            case EntityStep():
                self._store.previews[str(step.target)] = await self._extract_entity(step)
            case _:
                await self._solve_equations(steps, inputs)

    async def _build_arguments(self, step: CallStep) -> JsonObject:
        # A write that was sent or submitted for approval keeps its arguments across upgrades.
        if recorded_call := self._find_recorded_write(step):
            return recorded_call.arguments or {}
        values = await self._store.load_inputs(list_references(step.arguments))
        bound_arguments = bind_arguments(step, self._tools.get(step.tool))
        arguments: JsonObject = substitute_references(bound_arguments, values)
        return arguments

    def _find_recorded_write(self, step: CallStep) -> ToolCall | None:
        if not self.is_write(step):
            return None
        return self._context.tools.find_recorded_write(f"{self._path}/{step.target}")

    def _find_tool(self, step: Step) -> Tool | None:
        if isinstance(step, CallStep):
            return self._tools.get(step.tool)
        if isinstance(step, EquationStep):
            return None
        operation = "search" if isinstance(step, SearchStep) else "entities"
        tools = self._tools.values()
        return next((tool for tool in tools if get_document_operation(tool) == operation), None)

    async def _call_tool(self, step: Step, arguments: JsonObject) -> ResultEvent:
        tool = self._find_tool(step)
        tool_name = step.tool if isinstance(step, CallStep) else tool and tool.name
        assert tool_name and step.target
        call = ToolCall(tool=tool_name, arguments=arguments)
        result = await self._context.tools.call_tool(f"{self._path}/{step.target}", call)
        self.results[step.target] = result
        if not result.ok:
            raise PlaceholderError(f"{tool_name} failed: {result.error}")
        return result

    async def _extract_entity(self, step: EntityStep) -> str:
        """Return the first entity not named in the question, since the next hop needs a new one."""
        text = await self._interpolate_text(step.source, PASSAGE_TEXT)
        entities: list[str] = (await self._call_tool(step, {"text": text, "kind": step.kind})).value
        if not entities:
            raise PlaceholderError(f"no {step.kind} is named in {step.source}")
        question = self._context.question.casefold()
        return next((name for name in entities if name.casefold() not in question), entities[0])

    async def _interpolate_text(self, text: str, passage_field: int) -> str:
        """Replace the references in `text`. A search becomes `passage_field` of its top passage."""
        text = text.replace("{", "").replace("}", "")
        values: dict[str, Any] = {}
        for reference in REFERENCE.finditer(text):
            passages = None if reference["path"] else self.get_passages(reference["name"])
            if passages == []:
                raise PlaceholderError(f"the search for {reference[0]} found nothing")
            if passages:
                values[reference[0]] = passages[0][passage_field]
            else:
                values |= await self._store.load_inputs([reference])
        return REFERENCE.sub(lambda reference: format_value(values[reference[0]]), text)

    async def _solve_equations(self, steps: Sequence[Step], inputs: Set[str]) -> None:
        equations = [step.text[1:-1] for step in steps]
        if len(equations) == 1 and (alias := _parse_alias(equations[0], inputs)):
            await self._store.add_alias(*alias)
            return
        values = await self._store.load_inputs(
            reference
            for equation in equations
            for reference in REFERENCE.finditer(equation)
            if reference["name"] in inputs
        )
        solutions = await calculator.solve_equations(
            [substitute_numbers(equation, values) for equation in equations]
        )
        if len(solutions) > 1:
            description = calculator.format_solutions(solutions)
            raise PlaceholderError(f"there are several solutions: {description}")
        self._store.previews |= solutions[0]


def _parse_alias(equation: str, inputs: Set[str]) -> tuple[str, Reference] | None:
    """Return the target and source of `y1.name = y2`, which renames a value of any type."""
    sides = [REFERENCE.fullmatch(side.strip()) for side in equation.split("=")]
    if len(sides) != 2:
        return None
    for source, target in (sides, sides[::-1]):
        if source and target and source["name"] in inputs and not target["path"]:
            return target[0], source
    return None
