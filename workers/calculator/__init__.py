"""The calculator: exact arithmetic and equation solving. Input is never evaluated as code.

Its error messages are tool results, so they are part of the model's prompts.
"""

import asyncio
import json
import os
import sys
from collections.abc import Sequence
from decimal import Context
from fractions import Fraction
from weakref import WeakKeyDictionary

from workers.calculator.arithmetic import (
    MAX_BITS,
    NonlinearError,
    get_constant,
    solve_linear_system,
    to_linear_form,
)
from workers.calculator.parser import Operation, find_unknowns, parse_expression
from workers.calculator.tokenizer import MathError

__all__ = [
    "MathError",
    "calculate",
    "evaluate_expression",
    "format_number",
    "format_solutions",
    "solve_equations",
    "to_json_number",
]

MAX_UNKNOWNS = 12

type Solution = dict[str, Fraction]

_subprocess_semaphores: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = (
    WeakKeyDictionary()
)


async def calculate(expression: str) -> int | float | str:
    """Return the value of `expression`, or the formatted solutions of `;`-separated equations."""
    if "=" not in expression.rstrip("=? "):
        return to_json_number(evaluate_expression(expression.rstrip("=? ")))
    return format_solutions(
        await solve_equations([part for part in expression.split(";") if part.strip()])
    )


def evaluate_expression(expression: str) -> Fraction:
    """Return the exact value of `expression`, or raise `MathError`."""
    tree = parse_expression(expression)
    if names := find_unknowns(tree):
        raise MathError(f"{', '.join(sorted(names))} has no value; write a number in its place")
    if isinstance(tree, Operation) and tree.operator == "=":
        raise MathError("it is an equation, not a value")
    return get_constant(to_linear_form(tree))


async def solve_equations(equations: Sequence[str]) -> list[Solution]:
    """Return every real solution. Raises `MathError` if there are none or infinitely many."""
    if len(equations) > MAX_UNKNOWNS:
        raise MathError(f"there are more than {MAX_UNKNOWNS} equations")
    trees = [parse_expression(equation) for equation in equations]
    names = {name for tree in trees for name in find_unknowns(tree)}
    if not all(isinstance(tree, Operation) and tree.operator == "=" for tree in trees):
        raise MathError("each equation needs an equals sign")
    if not 0 < len(names) <= MAX_UNKNOWNS:
        raise MathError(f"equations need from 1 to {MAX_UNKNOWNS} unknowns")
    try:
        solutions = solve_linear_system([to_linear_form(tree) for tree in trees])
    except NonlinearError:
        solutions = await _solve_in_subprocess(equations)
    if not solutions:
        raise MathError("there is no real solution")
    if free_unknowns := {name for solution in solutions for name in names - solution.keys()}:
        raise MathError(
            f"many solutions fit, as nothing defines {', '.join(sorted(free_unknowns))}"
        )
    return solutions


def format_solutions(solutions: Sequence[Solution]) -> str:
    return " or ".join(
        ", ".join(f"{name} = {format_number(value)}" for name, value in sorted(solution.items()))
        for solution in solutions
    )


def format_number(value: Fraction) -> str:
    """Format `value` as a decimal: exact if it ends within 15 places, else rounded to about 6."""
    integer_digits = len(str(int(abs(value))).lstrip("0"))
    decimal = Context(prec=integer_digits + 15).divide(value.numerator, value.denominator)
    if decimal != value:
        decimal = Context(prec=integer_digits + 6).divide(value.numerator, value.denominator)
    text = f"{decimal:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def to_json_number(value: Fraction) -> int | float | str:
    """Return `format_number(value)` as a JSON number, or as a string if that would lose digits."""
    text = format_number(value)
    if "." not in text:
        return int(text)
    return float(text) if len(text.lstrip("-0.")) <= 16 and float(text) else text


async def _solve_in_subprocess(equations: Sequence[str]) -> list[Solution]:
    loop = asyncio.get_running_loop()
    async with _subprocess_semaphores.setdefault(loop, asyncio.Semaphore(os.cpu_count() or 1)):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"{__name__}.algebra"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        try:
            output, _ = await process.communicate(json.dumps(list(equations)).encode())
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
    if process.returncode:
        raise MathError("the equations are too hard: no solution was found within 2 seconds")
    if (solutions := json.loads(output)) is None:
        raise MathError("the equations are too hard: not every solution can be determined")
    try:
        return [
            {name: evaluate_expression(value) for name, value in solution.items()}
            for solution in solutions
        ]
    except MathError:
        raise MathError(f"a solution does not fit in {MAX_BITS} bits") from None
