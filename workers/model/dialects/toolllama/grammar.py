"""A GBNF grammar of the allowed actions, in the subset that both vLLM and llama.cpp support.

It enforces names, required arguments, types and enums. The executor validates the rest of a
schema, such as ranges and patterns.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from app.core.json_schema import (
    SCALAR_TYPES,
    accepts_extra_properties,
    list_alternatives,
    list_enum_values,
)
from app.core.tool import JsonObject, Tool
from workers.model.dialects.toolllama.parser import FINISH, GIVE_ANSWER, GIVE_UP
from workers.model.gbnf import quote_json, quote_literal

MAX_NESTING = 3

COMMON_RULES = (
    rf"""finish ::= "{FINISH}" input "{{" ws "\"return_type\": " (answer | "\"{GIVE_UP}\"") ws "}}"
answer ::= "\"{GIVE_ANSWER}\"," ws "\"final_answer\": \"" char+ "\""
input ::= "\nAction Input: "
"""
    + r"""value ::= string | number | boolean | null | array | object
array ::= "[" ws (value ("," ws value)* ws)? "]"
object ::= "{" ws (string ": " value ("," ws string ": " value)* ws)? "}"
string ::= "\"" char* "\""
char ::= [^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})
number ::= integer ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,2})?
integer ::= "-"? ("0" | [1-9] [0-9]{0,19})
boolean ::= "true" | "false"
null ::= "null"
ws ::= (" " | "\n" " "{0,8})?
"""
)


def build_action_grammar(tools: Iterable[Tool]) -> str:
    actions, rules = ["finish"], [COMMON_RULES]
    for index, tool in enumerate(tools):
        arguments, argument_rules = _build_arguments_rules(f"tool{index}", to_json(tool.parameters))
        actions.append(f"{quote_literal(tool.name)} input {arguments}")
        rules.append(argument_rules)
    return rf'root ::= "Thought:" [^\n]* "\nAction: " ({" | ".join(actions)})' "\n" + "".join(rules)


@lru_cache(maxsize=4096)
def _build_arguments_rules(prefix: str, schema: bytes) -> tuple[str, str]:
    """Return the expression for one tool's arguments, and the rules that it refers to."""
    builder = _RuleBuilder(prefix)
    expression = builder.build_object(from_json(schema), 0)
    return expression, "".join(builder.lines)


class _RuleBuilder:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.lines: list[str] = []

    def add_rule(self, *alternatives: str) -> str:
        name = f"{self.prefix}-{len(self.lines)}"
        self.lines.append(f"{name} ::= {' | '.join(alternatives)}\n")
        return name

    def build_value(self, schema: Any, depth: int) -> str:
        alternatives = list_alternatives(schema)
        options = dict.fromkeys(self.build_alternative(option, depth) for option in alternatives)
        return self.add_rule(*options) if len(options) > 1 else next(iter(options))

    def build_alternative(self, schema: JsonObject, depth: int) -> str:
        schema_type = schema.get("type")
        if choices := list_enum_values(schema):
            return self.add_rule(*map(quote_json, choices))
        if schema_type in SCALAR_TYPES:
            return str(schema_type)
        if depth >= MAX_NESTING:
            return schema_type if schema_type in ("array", "object") else "value"
        if schema.get("properties"):
            return self.add_rule(self.build_object(schema, depth))
        if schema_type == "array":
            item = self.build_value(schema.get("items"), depth + 1)
            return self.add_rule(f'"[" ws ({item} ("," ws {item})* ws)? "]"')
        return "object" if schema_type == "object" else "value"

    def build_object(self, schema: JsonObject, depth: int) -> str:
        """Allow the required members, then any optional ones, in the order of the prompt."""
        properties = schema.get("properties", {})
        if not properties and accepts_extra_properties(schema):
            return "object"
        required = dict.fromkeys(schema.get("required", ()))

        def build_member(name: str) -> str:
            return f'{quote_json(name)} ": " {self.build_value(properties.get(name), depth + 1)}'

        # Each rule means "one or more of the optional members from this one on".
        optional = ""
        for name in reversed([name for name in properties if name not in required]):
            if optional:
                optional = self.add_rule(f'{build_member(name)} ("," ws {optional})?', optional)
            else:
                optional = self.add_rule(build_member(name))
        if required:
            body = ' "," ws '.join(map(build_member, required))
            if optional:
                body += f' ("," ws {optional})?'
            return f'"{{" ws {body} ws "}}"'
        return f'"{{" ws ({optional} ws)? "}}"' if optional else '"{" ws "}"'
