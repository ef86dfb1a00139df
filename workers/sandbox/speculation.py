"""Rewrites loops so that the calls of later iterations can be discovered and sent together.

When a program waits on a call, the runner saves a snapshot and lets a disposable copy run on. In
that copy each call without a result raises `KeyboardInterrupt`, which ends only its own iteration.
The runner sends all the calls that it saw at once, and resumes the snapshot. The real run never
sees that exception, so it keeps Python's sequential semantics.
"""

import ast
from collections.abc import Collection

from workers.sandbox.nodes import build_expression, build_statements, list_loaded_names

LOOP = """
{count} = len(_pending_calls)
LOOP
if len(_pending_calls) > {count}:
    raise KeyboardInterrupt
"""
# Monty reports any other exception at the `except` clause, so its line is that of the loop.
ITERATION = """
try:
    BODY
except KeyboardInterrupt:
    pass
"""

type Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class SpeculationPass(ast.NodeTransformer):
    def __init__(self, tree: ast.Module, functions: Collection[str]) -> None:
        self.rewrite_count = 0
        self._callers = _find_callers(tree, functions)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        if node.type is None or ast.unparse(node.type) == "BaseException":
            node.type = ast.Name("Exception", ast.Load())
        return self.generic_visit(node)

    def visit_For(self, node: ast.For) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        # A loop that can exit early may never make its later calls.
        exits = any(isinstance(child, ast.Break | ast.Return) for child in ast.walk(node))
        if exits or not self._may_call(*node.body):
            return node
        self.rewrite_count += 1
        node.body = build_statements(ITERATION, BODY=node.body)
        return build_statements(LOOP.format(count=f"_count_{self.rewrite_count}"), LOOP=node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        keys = [keyword.value for keyword in node.keywords if keyword.arg == "key"]
        match node.func:
            case ast.Name("sorted" | "min" | "max" as name) if self._may_call(*keys):
                node.func = ast.Name(f"_{name}", ast.Load())
            case ast.Name("map" | "filter" as name) if self._may_call(*node.args[:1]):
                node.func = ast.Name(f"_{name}", ast.Load())
            case ast.Attribute(items, "sort") if self._may_call(*keys):
                node.func, node.args = ast.Name("_sort", ast.Load()), [items]
            case _:
                return node
        self.rewrite_count += 1
        return node

    def _visit_comprehension(self, node: Comprehension) -> ast.AST:
        self.generic_visit(node)
        is_dict = isinstance(node, ast.DictComp)
        element = (
            ast.Tuple([node.key, node.value], ast.Load())
            if isinstance(node, ast.DictComp)
            else node.elt
        )
        first, *others = node.generators
        if not self._may_call(element, *first.ifs, *others):
            return node
        self.rewrite_count += 1
        rows: ast.expr = ast.List([element], ast.Load())
        for generator in reversed(node.generators):
            items, generator.iter = generator.iter, build_expression("(_item,)")
            inner = ast.comprehension(ast.Name("_row", ast.Store()), rows, [], 0)
            body = ast.ListComp(ast.Name("_row", ast.Load()), [generator, inner])
            rows = build_expression("_flat_map(lambda _item: BODY, ITEMS)", BODY=body, ITEMS=items)
        constructor = "dict" if is_dict else "set" if isinstance(node, ast.SetComp) else ""
        return build_expression(f"{constructor}(ROWS)", ROWS=rows)

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_comprehension

    def _may_call(self, *nodes: ast.AST) -> bool:
        return any(self._callers & list_loaded_names(node) for node in nodes)


def _find_callers(tree: ast.Module, functions: Collection[str]) -> set[str]:
    """Return `functions` and the names of the program's own functions that may call them."""
    names_by_definition = {}
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.Assign([ast.Name(name)], ast.Lambda()):
                names_by_definition[name] = list_loaded_names(node)
    callers = set(functions)
    while added := {
        name for name, used in names_by_definition.items() if used & callers and name not in callers
    }:
        callers |= added
    return callers
