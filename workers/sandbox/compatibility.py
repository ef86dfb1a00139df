"""Rewrites ordinary Python that Monty does not support into Python that it does."""

import ast
import builtins

from workers.sandbox.nodes import build_expression, build_statements

CALLBACK_TYPES = frozenset({"dict", "list", "set", "str"})


class CompatibilityPass(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        self._modules = {
            alias.asname or alias.name
            for node in nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }
        self._properties = {
            node.name for node in nodes if isinstance(node, ast.FunctionDef) and _is_property(node)
        }

    def visit_Await(self, node: ast.Await) -> ast.AST:
        return self.generic_visit(node).value  # type: ignore[attr-defined, no-any-return]

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(ast.FunctionDef(**vars(node)))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if _is_property(node):
            node.decorator_list = []
        self.generic_visit(node)
        # Nested generators have been rewritten, so any `yield` that is left is this function's.
        if any(isinstance(child, ast.Yield | ast.YieldFrom) for child in ast.walk(node)):
            body = [_GeneratorPass().visit(statement) for statement in node.body]
            node.body = build_statements("_yielded = []\nBODY\nreturn _yielded", BODY=body)
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST | list[ast.stmt]:
        bases = [ast.unparse(base).removeprefix("typing.") for base in node.bases]
        if bases == ["TypedDict"]:
            return build_statements(f"{node.name} = dict")
        if len(bases) == 1 and _is_builtin_exception(bases[0]):
            return build_statements(f"{node.name} = {bases[0]}")
        return self.generic_visit(node)

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        self.generic_visit(node)
        return [
            statement
            for target in node.targets
            for statement in (
                build_statements("ITEMS.pop(KEY)", ITEMS=target.value, KEY=target.slice)
                if isinstance(target, ast.Subscript)
                else build_statements("TARGET = None", TARGET=target)
            )
        ]

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """Let `row.name` read a field of a result."""
        if isinstance(node.value, ast.Call) and _get_method_name(node.value) == "isocalendar":
            moment = self.visit(node.value.func.value)  # type: ignore[attr-defined]
            return build_expression(f"_IsoCalendarDate(MOMENT).{node.attr}", MOMENT=moment)
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load) or self._is_imported(node.value):
            return node
        access = f"_value.{node.attr}{'()' if node.attr in self._properties else ''}"
        getter = f"lambda _value: _value[{node.attr!r}] if isinstance(_value, dict) else {access}"
        return build_expression(f"({getter})(VALUE)", VALUE=node.value)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """Make `name in records` an error: it is always false, and so a silently empty join."""
        self.generic_visit(node)
        match node:
            case ast.Compare(item, [ast.In() | ast.NotIn() as operator], [container]):
                template = f"{'not ' * isinstance(operator, ast.NotIn)}_contains(ITEM, CONTAINER)"
                return build_expression(template, ITEM=item, CONTAINER=container)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = node.func
        for keyword in node.keywords:
            if keyword.arg == "key":
                keyword.value = _wrap_method(keyword.value)
        if isinstance(function, ast.Name) and function.id in ("map", "filter") and node.args:
            node.args[0] = _wrap_method(node.args[0])
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        if lazy_call := _rewrite_short_circuit(node):
            return lazy_call
        if isinstance(function, ast.Attribute):
            function.value = self.visit(function.value)
        elif isinstance(function, ast.Name) and function.id == "next":
            function.id = "_next"
        else:
            node.func = self.visit(function)
        return _rewrite_datetime_call(node)

    def _is_imported(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return isinstance(node, ast.Name) and node.id in self._modules


class _GeneratorPass(ast.NodeTransformer):
    """Makes a generator's body collect its values in a list."""

    def visit_Yield(self, node: ast.Yield) -> ast.AST:
        return build_expression("_yielded.append(VALUE)", VALUE=node.value or ast.Constant(None))

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.AST:
        return build_expression("_yielded.extend(VALUES)", VALUES=node.value)

    def visit_Return(self, _: ast.Return) -> ast.AST:
        return ast.Return(ast.Name("_yielded", ast.Load()))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node


def _wrap_method(callback: ast.expr) -> ast.expr:
    """Replace a method that is used as a value, such as `str.lower` or `counts.get`."""
    if not isinstance(callback, ast.Attribute):
        return callback
    if ast.unparse(callback.value) in CALLBACK_TYPES:
        return build_expression(f"lambda _self, *_rest: _self.{callback.attr}(*_rest)")
    return build_expression("lambda *_arguments: METHOD(*_arguments)", METHOD=callback)


def _rewrite_short_circuit(call: ast.Call) -> ast.expr | None:
    """Make `next`, `any` and `all` stop early, since Monty's generator expressions are eager."""
    match call:
        case ast.Call(
            ast.Name("next" | "any" | "all" as name), [ast.GeneratorExp() as source, *default]
        ) if not any(isinstance(node, ast.NamedExpr) for node in ast.walk(source)):
            first = source.generators[0]
            items, first.iter = first.iter, build_expression("(_item,)")
            arguments = [
                build_expression("lambda _item: ROWS", ROWS=ast.ListComp(**vars(source))),
                items,
            ]
            return ast.Call(ast.Name(f"_lazy_{name}", ast.Load()), [*arguments, *default], [])
    return None


def _rewrite_datetime_call(call: ast.Call) -> ast.expr:
    tzinfo = next((keyword for keyword in call.keywords if keyword.arg == "tzinfo"), None)
    if tzinfo:
        call.keywords.remove(tzinfo)
        return build_expression("_replace_tzinfo(CALL, ZONE)", CALL=call, ZONE=tzinfo.value)
    if not isinstance(call.func, ast.Attribute):
        return call
    receiver, arguments = call.func.value, [*call.args, *(k.value for k in call.keywords)]
    match call.func.attr, arguments:
        case "isocalendar", []:
            return build_expression("_isocalendar(MOMENT)", MOMENT=receiver)
        case "utcnow", []:
            return build_expression("TYPE.now(_datetime_UTC).replace(tzinfo=None)", TYPE=receiver)
        case "now", [zone]:
            return build_expression("_astimezone(TYPE.now(), ZONE)", TYPE=receiver, ZONE=zone)
        case "astimezone", [zone]:
            return build_expression("_astimezone(MOMENT, ZONE)", MOMENT=receiver, ZONE=zone)
    return call


def _get_method_name(call: ast.Call) -> str | None:
    return call.func.attr if isinstance(call.func, ast.Attribute) else None


def _is_property(function: ast.FunctionDef) -> bool:
    return [ast.unparse(decorator) for decorator in function.decorator_list] == ["property"]


def _is_builtin_exception(name: str) -> bool:
    builtin = getattr(builtins, name, None)
    return isinstance(builtin, type) and issubclass(builtin, Exception)
