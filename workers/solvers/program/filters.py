"""Applies, in code, a filter that a small model passes to a list that has no such argument."""

import ast
from collections.abc import Mapping

from app.core.tool import Tool
from workers.sandbox.nodes import build_expression
from workers.solvers.program.functions import to_identifier
from workers.tools.pagination.stubs import get_result_shape

EQUALS = "[_row for _row in ROWS if _row[{field!r}] == VALUE]"
# An expression may be one value or a collection of them.
EQUALS_ANY = """[
    _row for _expected in [VALUE] for _row in ROWS
    if _row[{field!r}] in (_expected if isinstance(_expected, (list, set, tuple)) else [_expected])
]"""


def rewrite_filters(tree: ast.Module, functions: Mapping[str, Tool]) -> bool:
    """Rewrite `list_x(field=value)` as a comprehension. Return whether `tree` changed."""
    rewriter = _FilterRewriter(functions)
    ast.fix_missing_locations(rewriter.visit(tree))
    return rewriter.has_changed


class _FilterRewriter(ast.NodeTransformer):
    def __init__(self, functions: Mapping[str, Tool]) -> None:
        self.has_changed = False
        self._functions = functions

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        tool = self._functions.get(node.func.id) if isinstance(node.func, ast.Name) else None
        rows: ast.expr = node
        for keyword in list(node.keywords):
            if tool and keyword.arg and (field := self._find_field(tool, keyword.arg)):
                template = EQUALS if isinstance(keyword.value, ast.Constant) else EQUALS_ANY
                node.keywords.remove(keyword)
                rows = build_expression(
                    template.format(field=field), ROWS=rows, VALUE=keyword.value
                )
                self.has_changed = True
        return rows

    def _find_field(self, tool: Tool, argument: str) -> str | None:
        if argument in map(to_identifier, tool.parameters.get("properties", ())):
            return None
        match get_result_shape(tool):
            case [dict(record)] if isinstance(record.get(argument), str):
                return argument
            case [dict(record)] if "id" in record and any(
                other.response == record and other.parameters.get("required") == [argument]
                for other in self._functions.values()
            ):
                return "id" if argument.lower().endswith("id") else None
        return None
