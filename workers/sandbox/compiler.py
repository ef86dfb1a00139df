"""Turns a model's source into the source that Monty runs."""

import ast
import warnings
from collections.abc import Collection
from dataclasses import dataclass

from workers.sandbox.compatibility import CompatibilityPass
from workers.sandbox.errors import ProgramError
from workers.sandbox.imports import resolve_imports
from workers.sandbox.nodes import build_statements, list_loaded_names
from workers.sandbox.prelude_loader import build_prelude
from workers.sandbox.speculation import SpeculationPass

MAX_SOURCE_CHARS = 32_000
WRAPPER = "def {0}(*args, **kwargs): return _call_host({0!r}, args, kwargs)\n"
TOO_DEEP = "the program is nested too deeply"


@dataclass(frozen=True)
class CompiledProgram:
    source: str
    """Evaluates to the program's `answer`, or to `...` if it sets none."""
    original_lines: dict[int, int]
    """The line of the model's source for each line of `source` that came from it."""
    can_speculate: bool


def parse_program(code: str) -> ast.Module:
    """Raise `ProgramError` if `code` is too long or is not Python."""
    if len(code) > MAX_SOURCE_CHARS:
        raise ProgramError(f"the program is longer than {MAX_SOURCE_CHARS} characters")
    return _parse_source(code)


def _parse_source(code: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # They would quote the code in the log.
            return ast.parse(code)
    except SyntaxError as error:
        raise ProgramError(f"SyntaxError: {error.msg}", error.lineno) from None
    except ValueError as error:
        raise ProgramError(f"SyntaxError: {error}") from None
    except RecursionError, MemoryError:
        raise ProgramError(TOO_DEEP) from None


def compile_program(code: str, functions: Collection[str]) -> CompiledProgram:
    """Compile `code`, which may call the host's `functions`. Raise `ProgramError` if invalid."""
    tree = parse_program(code)
    original_statements = set(_list_statements(tree))
    try:
        resolve_imports(tree, functions)
        CompatibilityPass(tree).visit(tree)
        speculation = SpeculationPass(tree, functions)
        speculation.visit(tree)
        wrappers = "".join(map(WRAPPER.format, sorted(list_loaded_names(tree) & set(functions))))
        tree.body = build_statements(
            f"{wrappers}answer = ...\nBODY\n_export(answer)", BODY=tree.body
        )
        prelude, source = build_prelude(tree), ast.unparse(ast.fix_missing_locations(tree))
    except RecursionError:
        raise ProgramError(TOO_DEEP) from None
    offset = prelude.count("\n")
    statement_pairs = zip(
        _list_statements(_parse_source(source)), _list_statements(tree), strict=True
    )
    lines = {
        offset + line: original.lineno
        for compiled, original in statement_pairs
        if original in original_statements
        for line in range(compiled.lineno, (compiled.end_lineno or 0) + 1)
    }
    return CompiledProgram(prelude + source, lines, speculation.rewrite_count > 0)


def _list_statements(tree: ast.Module) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
