"""An MCP tool's input schema as one flat object.

Model servers reject a function whose schema has `oneOf`, `anyOf` or `allOf` at the top level. So
the fields of all branches are merged, and `Tool.constraints` checks the combination.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from app.catalog.readers.schemas import SchemaSimplifier
from app.core.json_schema import accepts_extra_properties, list_branches
from app.core.tool import JsonObject


def build_input_schema(input_schema: JsonObject) -> JsonObject:
    """Return `Tool.parameters` for `input_schema`."""
    schemas = SchemaSimplifier(input_schema)
    parts = list(_walk_schemas(schemas, input_schema, _list_subschemas))
    fields = schemas.list_fields(input_schema)
    definitions: defaultdict[str, list[Any]] = defaultdict(list)
    for part in parts:
        for name, field in schemas.list_fields(part).items():
            definitions[name].append(field)
    fields |= {
        name: schemas.build_union(nodes)
        for name, nodes in definitions.items()
        if name not in fields
    }
    declared = {name for part in parts for name in part.get("properties") or ()}
    fields |= {
        name: {} for part in parts for name in schemas.list_required(part) if name not in declared
    }
    required = schemas.list_required(input_schema)
    if branches := list_branches(schemas.merge_schema(input_schema)):
        required += [
            name
            for name in fields
            if all(name in schemas.list_required(branch) for branch in branches)
        ]
    flat_schema: JsonObject = {
        "type": "object",
        "properties": {name: schemas.simplify_schema(field) for name, field in fields.items()},
        "required": [name for name in dict.fromkeys(required) if name in fields],
    }
    extras = [part["additionalProperties"] for part in parts if accepts_extra_properties(part)]
    extras += [node for part in parts for node in (part.get("patternProperties") or {}).values()]
    if extras:
        flat_schema["additionalProperties"] = (
            schemas.simplify_schema(schemas.build_union(extras)) or True
        )
    elif not any("properties" in part or "additionalProperties" in part for part in parts):
        flat_schema["additionalProperties"] = True
    return flat_schema


def build_input_constraints(input_schema: JsonObject) -> JsonObject | None:
    """Return `Tool.constraints` for `input_schema`: one branch of each union must match."""
    schemas = SchemaSimplifier(input_schema)

    def describe_branch(branch: Any) -> JsonObject:
        fields = schemas.list_fields(branch)
        read_only = (schemas.merge_schema(branch).get("properties") or {}).keys() - fields.keys()
        return {
            "properties": {name: schemas.simplify_schema(field) for name, field in fields.items()},
            "required": [name for name in schemas.list_required(branch) if name not in read_only],
        }

    unions = [
        {"anyOf": list(map(describe_branch, branches))}
        for part in _walk_schemas(schemas, input_schema, lambda part: part.get("allOf") or [])
        if (branches := list_branches(part))
    ]
    return {"allOf": unions} if unions else None


def _list_subschemas(schema: JsonObject) -> list[Any]:
    """List the subschemas that apply to the same value as `schema`."""
    combined = [node for key in ("allOf", "oneOf", "anyOf") for node in schema.get(key) or ()]
    conditional = [schema[key] for key in ("then", "else") if key in schema]
    return [*combined, *conditional, *(schema.get("dependentSchemas") or {}).values()]


def _walk_schemas(
    schemas: SchemaSimplifier, root: Any, list_children: Callable[[JsonObject], list[Any]]
) -> Iterator[JsonObject]:
    """Yield `root` and each schema that `list_children` leads to, resolved, once each."""
    pending, visited = [root], set()
    while pending:
        if id(node := pending.pop()) not in visited:
            visited.add(id(node))
            yield (schema := schemas.resolve_reference(node))
            pending += reversed(list_children(schema))
