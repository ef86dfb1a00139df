"""Selects the definitions of prelude.py that a program uses."""

import ast
from pathlib import Path

from workers.sandbox.nodes import list_bound_names, list_loaded_names


def _load_definitions() -> dict[str, tuple[str, set[str]]]:
    definitions: dict[str, tuple[str, set[str]]] = {}
    for statement in ast.parse(Path(__file__).with_name("prelude.py").read_text()).body[1:]:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names = {statement.name}
        else:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement
            names = list_bound_names(target)
        definitions |= dict.fromkeys(names, (ast.unparse(statement), list_loaded_names(statement)))
    return definitions


DEFINITIONS = _load_definitions()
"""The source of each name, and the names that the source uses."""


def build_prelude(tree: ast.AST) -> str:
    required: set[str] = set()
    pending = list_loaded_names(tree)
    while pending := (pending & DEFINITIONS.keys()) - required:
        required |= pending
        pending = {dependency for name in pending for dependency in DEFINITIONS[name][1]}
    return "".join(f"{source}\n" for name, (source, _) in DEFINITIONS.items() if name in required)
