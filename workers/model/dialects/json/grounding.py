"""Restricts a small model to values from the question and results, since it invents others."""

import calendar
import re
from collections.abc import Iterator, Sequence
from typing import Any

from app.core.text import CARDINAL_WORDS
from app.core.tool import CALCULATOR, JsonObject, Tool
from workers.model.dialects.json.relevance import REFERENCE_KEY, get_stems, iter_scalar_fields
from workers.model.schemas import simplify_parameters

MAX_COPYABLE_VALUES = 100

IDENTIFIER = re.compile(r"(?i:(^|[_-])(id|uuid|sku|isbn|lat|latitude|lon|lng|longitude))$|I[dD]$")
NUMBER = re.compile(r"(?<![\d.])(?:(?<!\w)-)?\d{1,18}(?:\.\d{1,18})?")
AMOUNT = re.compile(rf"\b({CARDINAL_WORDS}|\w+teen|half|dozen|(in|is|per) an?)\b", re.IGNORECASE)
WORD = re.compile(r"\w(?:[\w.@:/-]*\w)?")
# These two distinguish an identifier, such as `AB-7`, `JFK` or `'alice'`, from ordinary words.
CODE = re.compile(r"[\d_@:/-]|^[A-Z]{2}")
QUOTED = re.compile(r"(?<!\w)[\"'`“‘]([^\"'`”’]{1,64})[\"'`”’](?!\w)")
PROPER_NOUN = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}")
ASKS_FOR_ID = re.compile(r"\b(ids?|identifiers?|codes?|numbers?)\b", re.IGNORECASE)
DATE_WORDS = " ".join([*calendar.month_name, *calendar.day_name])
LABELED_ID = re.compile(
    r"\b([a-z]{3,30}) (?:(?:id|number|no\.) )?#?([\w-]*\d[\w-]*)", re.IGNORECASE
)


def build_grounded_schemas(
    tools: Sequence[Tool], question: str, values: Sequence[Any]
) -> dict[str, JsonObject]:
    """Return the argument schema of each tool that `question` and `values` have arguments for."""
    result_texts = [str(leaf) for leaf in _iter_leaves(values)]
    copyable = _list_copyable_values(question, result_texts)
    has_amount = bool(copyable["number"] or AMOUNT.search(question))
    question_stems = get_stems(question)
    schemas = {}
    for tool in tools:
        schema = simplify_parameters(tool)
        for name, field in list(schema["properties"].items()):
            is_optional_flag = field.get("type") == "boolean" and name not in schema["required"]
            if is_optional_flag and not get_stems(name) & question_stems:
                del schema["properties"][name]  # The model would set every optional flag.
            elif IDENTIFIER.search(name) and field.get("type") in copyable:
                foreign_ids = _find_foreign_ids(
                    _get_entity_type(tool, name), tools, question, result_texts
                )
                choices = [
                    value for value in copyable[field["type"]] if str(value) not in foreign_ids
                ]
                if not choices:
                    del schema["properties"][name]
                elif len(choices) <= MAX_COPYABLE_VALUES:
                    schema["properties"][name] = {"enum": choices}
        has_required = schema["properties"].keys() >= set(schema["required"])
        if has_required and (has_amount or not _needs_amount(tool, schema)):
            schemas[tool.name] = schema
    return schemas


def find_ungrounded_names(answer: str, question: str, values: Sequence[Any]) -> list[str]:
    """Return the capitalized words inside `answer` that are not in `question` or `values`."""
    known_text = f"{question} {values} {DATE_WORDS}".casefold()
    return [
        name
        for name in PROPER_NOUN.findall(answer)
        if name.casefold().removesuffix("s") not in known_text
    ]


def find_cited_references(answer: str, question: str, values: Sequence[Any]) -> set[str]:
    """Return the values of keys such as `owner_id` in `answer`, unless `question` asks for one."""
    if ASKS_FOR_ID.search(question):
        return set()
    references = {
        str(value) for key, value in iter_scalar_fields(values) if REFERENCE_KEY.search(key)
    }
    return references.intersection(WORD.findall(answer)).difference(WORD.findall(question))


def _needs_amount(tool: Tool, schema: JsonObject) -> bool:
    required_types = [schema["properties"][name].get("type") for name in schema["required"]]
    return tool.name == CALCULATOR.name or "number" in required_types


def _get_entity_type(tool: Tool, parameter: str) -> frozenset[str]:
    """Return the stems of what `parameter` identifies: from its name, or for `id` from `tool`."""
    return get_stems(parameter) or get_stems(tool.description[:200])


def _find_foreign_ids(
    entity_type: frozenset[str], tools: Sequence[Tool], question: str, result_texts: list[str]
) -> set[str]:
    """Return the IDs that `question` assigns to another entity: "order 7" is no customer ID."""
    entity_types = [
        _get_entity_type(tool, name)
        for tool in tools
        for name in tool.parameters.get("required", ())
    ]
    other_types = set().union(*entity_types) - entity_type
    labeled_ids = LABELED_ID.findall(question)
    own_ids = {value for label, value in labeled_ids if not get_stems(label) & other_types}
    return {value for _, value in labeled_ids if value not in own_ids and value not in result_texts}


def _list_copyable_values(question: str, result_texts: list[str]) -> dict[str, list[Any]]:
    prose = " ".join([question, *result_texts])
    codes = [word for word in WORD.findall(prose) if CODE.search(word)]
    digits = NUMBER.findall(prose)
    numbers = [float(text) if "." in text else int(text) for text in digits]
    single_tokens = [leaf for leaf in result_texts if WORD.fullmatch(leaf)]
    return {
        "string": list(dict.fromkeys([*codes, *QUOTED.findall(question), *single_tokens, *digits])),
        "number": list(dict.fromkeys(numbers)),
        "integer": list(dict.fromkeys(value for value in numbers if isinstance(value, int))),
    }


def _iter_leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from (key for key in value if any(map(str.isdigit, key)))
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _iter_leaves(item)
    elif not (value is None or isinstance(value, bool)):
        yield value
