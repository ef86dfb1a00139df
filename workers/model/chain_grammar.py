"""A GBNF grammar that restricts a small model to chains whose tools and fields exist."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from app.core.shapes import MAP_KEY
from app.core.tool import JsonObject, Tool
from workers.model.gbnf import quote_json, quote_literal
from workers.model.schemas import simplify_parameters
from workers.solvers.coa.steps import ENTITY_KINDS
from workers.solvers.text_requests import NO_TOOL, WRITES_DENIED

MAX_STEPS = 8
MAX_PATHS = 60

_ENTITY_KIND_RULE = " | ".join(f'"{kind}"' for kind in ENTITY_KINDS)
# `lead` prevents an invalid "The answer is" line from matching as the start of another step.
_COMMON_RULES = (
    rf'entity ::= name " -NER(" ({_ENTITY_KIND_RULE}) ")-> "'
    + r"""
search ::= [^\[\]\n=()>]{1,100} " -Wiki-> "
maths ::= sum " = "
lead ::= ([^T\[\]\n=] | "T" [a-gi-z] | "The" [a-z] | "The " [^a\[\]\n=]) words
words ::= [^\[\]\n=]{0,100}
sum ::= term (" " [-+*/] " " term)+
term ::= number | ref | "(" sum ")"
number ::= "-"? [0-9]{1,15} ("." [0-9]{1,15})?
string ::= "\"" [^"\\\n]{0,200} "\""
scalar ::= string | number | "true" | "false"
list ::= "[" (scalar | ref) (", " (scalar | ref))* "]"
name ::= "y" [1-8]"""
)
_RULES_BY_TYPE = {
    "string": "string",
    "integer": "number",
    "number": "number",
    "boolean": '"true" | "false"',
    "array": "list",
}


def build_chain_grammar(
    tools: Sequence[Tool], *, has_documents: bool, writes_withheld: bool = False
) -> str:
    """Allow a refusal, or one step per line with placeholders in order and then an answer line."""
    refusals = [NO_TOOL] if tools else []
    refusals += [WRITES_DENIED] if writes_withheld else []
    root = " | ".join(["line1", *map(quote_literal, refusals)])
    rules = [f"root ::= {root}", f"ref ::= name {_build_paths_rule(tools)}", _COMMON_RULES]
    # Maps each step's rule to the rule for the result fields that the answer line may select.
    steps: dict[str, str | None] = {}
    for index, tool in enumerate(tools):
        rules += [
            f'call{index} ::= {_build_call_rule(tool)} " = "',
            f"fields{index} ::= {_build_paths_rule([tool])}",
        ]
        steps[f"call{index}"] = f"fields{index}"
    if has_documents:
        steps["search"] = None
    # If tools are offered, the first step must be a lookup, not a calculation.
    first_steps = steps or {"maths": ""}
    later_steps = steps | ({"entity": None} if has_documents else {})
    later_steps |= {"maths": ""} if tools or not has_documents else {}
    for number in range(1, MAX_STEPS + 1):
        allowed_steps = (first_steps if number == 1 else later_steps).items()
        options = " | ".join(
            _build_line_rule(number, step, fields) for step, fields in allowed_steps
        )
        rules.append(f'line{number} ::= lead? "[" ({options})')
    return "\n".join(rules)


def _build_line_rule(number: int, step: str, fields: str | None) -> str:
    next_line = f'"\\n" line{number + 1}' if number < MAX_STEPS else ""
    if fields is None:
        suffix = f"({next_line})?" if next_line else ""
    else:
        suffix = f'("\\nThe answer is y{number}" {fields} "."{next_line and f" | {next_line}"})'
    return f'{step} "y{number}]" words {suffix}'


def _build_call_rule(tool: Tool) -> str:
    """Allow the required arguments, then any optional ones, in the order of the prompt."""
    schema = simplify_parameters(tool)
    members = {
        name: f"{quote_literal(f'{name}=')} ({_build_value_rule(field_schema)} | ref)"
        for name, field_schema in schema.get("properties", {}).items()
    }
    required = [members.pop(name) for name in schema.get("required", ())]
    optional = list(members.values())
    optional_suffixes = [f'(", " {member})?' for member in optional]
    if required or not optional:
        arguments = " ".join([' ", " '.join(required), *optional_suffixes])
    else:
        alternatives = (
            " ".join([member, *optional_suffixes[index + 1 :]])
            for index, member in enumerate(optional)
        )
        arguments = f"({' | '.join(alternatives)})?"
    return f'{quote_literal(f"{tool.name}(")} {arguments} ")"'


def _build_value_rule(field: JsonObject) -> str:
    if choices := field.get("enum"):
        return " | ".join(map(quote_json, choices))
    return _RULES_BY_TYPE.get(field.get("type", ""), "scalar")


def _build_paths_rule(tools: Sequence[Tool]) -> str:
    if not all(tool.response for tool in tools):
        return '("." [a-zA-Z_] [a-zA-Z0-9_]{0,40} | "[" [0-9] "]"){0,5}'
    paths = {path for tool in tools for path in islice(_iter_field_paths(tool.response), MAX_PATHS)}
    return f"({' | '.join(map(quote_literal, sorted(paths)))})?" if paths else '""'


def _iter_field_paths(shape: Any) -> Iterator[str]:
    if isinstance(shape, list):
        children = {"[0]": shape[0] if shape else None}
    else:
        fields = shape.items() if isinstance(shape, dict) and MAP_KEY not in shape else ()
        children = {
            f".{key}" if re.fullmatch(r"\w+", key) else f'["{key}"]': value for key, value in fields
        }
    yield from children
    for segment, child in children.items():
        yield from (segment + subpath for subpath in _iter_field_paths(child))
