"""Resolves a program's imports to Monty's own modules or to the prelude."""

import ast
from collections.abc import Collection

from workers.sandbox.errors import ProgramError
from workers.sandbox.nodes import build_statements, list_bound_names, list_loaded_names
from workers.sandbox.prelude_loader import DEFINITIONS

NATIVE_MODULES = frozenset(
    "base64 bisect collections copy csv dataclasses datetime decimal functools itertools json math "  # noqa: SIM905
    "random re statistics time".split()
)
EMULATED_MODULES = frozenset(
    {"asyncio", "calendar", "heapq", "operator", "string", "urllib", "urllib.parse", "zoneinfo"}
)
TYPING_MODULES = frozenset({"__future__", "collections.abc", "typing"})
# Models often use these without importing them.
IMPLICIT_IMPORTS = {
    name: module
    for module, names in {
        "collections": ("Counter", "defaultdict"),
        "datetime": ("date", "datetime", "timedelta", "timezone"),
        "decimal": ("Decimal",),
        "statistics": ("mean", "median"),
    }.items()
    for name in names
}


def resolve_imports(tree: ast.Module, functions: Collection[str]) -> None:
    """Rewrite the imports of `tree` in place. Raise `ProgramError` for an unavailable module."""
    _add_implicit_imports(tree, functions)
    _ImportResolver(functions).visit(tree)


def _add_implicit_imports(tree: ast.Module, functions: Collection[str]) -> None:
    unbound = list_loaded_names(tree) - list_bound_names(tree) - set(functions)
    uses_datetime_module = any(
        isinstance(node, ast.Attribute)
        and IMPLICIT_IMPORTS.get(node.attr) == ast.unparse(node.value) == "datetime"
        for node in ast.walk(tree)
    )
    for name in sorted(unbound):
        if name in IMPLICIT_IMPORTS and not (name == "datetime" and uses_datetime_module):
            tree.body[:0] = build_statements(f"from {IMPLICIT_IMPORTS[name]} import {name}")
        elif name in NATIVE_MODULES:
            tree.body[:0] = build_statements(f"import {name}")


def _find_prelude_name(module: str, member: str) -> str | None:
    name = f"_{module.replace('.', '_')}_{member}"
    return name if name in DEFINITIONS else None


class _ImportResolver(ast.NodeTransformer):
    def __init__(self, functions: Collection[str]) -> None:
        self._functions = functions
        self._modules_by_alias: dict[str, str] = {}

    def visit_Import(self, node: ast.Import) -> ast.stmt:
        for alias in node.names:
            _check_module(alias.name, node)
            self._modules_by_alias[alias.asname or alias.name] = alias.name
        node.names = [alias for alias in node.names if alias.name in NATIVE_MODULES]
        return node if node.names else ast.Pass()

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt | list[ast.stmt]:
        module = node.module or ""
        if module in TYPING_MODULES or all(a.name in self._functions for a in node.names):
            return ast.Pass()
        _check_module(module, node)
        statements: list[ast.stmt] = []
        for alias in node.names:
            if name := _find_prelude_name(module, alias.name):
                statements += build_statements(f"{alias.asname or alias.name} = {name}")
            elif f"{module}.{alias.name}" in EMULATED_MODULES:
                self._modules_by_alias[alias.asname or alias.name] = f"{module}.{alias.name}"
            elif module in NATIVE_MODULES:
                statements.append(ast.copy_location(ast.ImportFrom(module, [alias], 0), node))
            else:
                raise ProgramError(f"{module}.{alias.name} is not available", node.lineno)
        return statements or ast.Pass()

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        module = self._modules_by_alias.get(ast.unparse(node.value))
        if module and (name := _find_prelude_name(module, node.attr)):
            return ast.Name(name, ast.Load())
        if module in EMULATED_MODULES:
            raise ProgramError(f"{module}.{node.attr} is not available", node.lineno)
        return self.generic_visit(node)


def _check_module(module: str, node: ast.stmt) -> None:
    if module not in NATIVE_MODULES | EMULATED_MODULES | TYPING_MODULES:
        raise ProgramError(
            f"the module {module} is not available: a program has no files, network or "
            "environment, and can import only modules such as json, re, math and datetime",
            node.lineno,
        )
