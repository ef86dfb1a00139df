"""Helpers for building and inspecting syntax trees."""

import ast
from typing import Any


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> Any:
        return self._values.get(node.id, node)

    def visit_Expr(self, node: ast.Expr) -> Any:
        value = self.visit(node.value)
        return value if isinstance(value, list | ast.stmt) else ast.Expr(value)


def build_statements(template: str, **values: Any) -> list[ast.stmt]:
    """Parse `template`, with each name in `values` replaced by its node or list of statements."""
    module = ast.parse(template)
    for node in ast.walk(module):
        vars(node).pop("lineno", None)  # Generated code takes the line of the code around it.
    _Substitution(values).visit(module)
    return module.body


def build_expression(template: str, **values: ast.expr) -> ast.expr:
    [statement] = build_statements(template, **values)
    assert isinstance(statement, ast.Expr)
    return statement.value


def list_loaded_names(tree: ast.AST) -> set[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def list_bound_names(tree: ast.AST) -> set[str]:
    """Return the names that `tree` assigns, defines or imports, in any scope."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case (
                ast.Name(id=name, ctx=ast.Store())
                | ast.arg(arg=name)
                | ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.ExceptHandler(name=str(name))
                | ast.MatchAs(name=str(name))
                | ast.MatchStar(name=str(name))
            ):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
    return names
