"""OpenAPI's discriminators: which named schemas are subtypes of which, and for what values."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from app.catalog.readers.json_objects import as_object
from app.core.json_schema import list_branches
from app.core.tool import JsonObject

SUBTYPES = "x-toolsolve-subtypes"
"""The keyword under which `Hierarchy.annotate_subtypes` lists a schema's `Subtype`s."""
VALUE_KEYWORDS = ("x-discriminator-value", "x-ms-discriminator-value")


@dataclass(frozen=True)
class Subtype:
    property_name: str
    values: list[str]
    """The values of the discriminator property that select this subtype."""
    node: JsonObject


class Hierarchy:
    """A subtype refers to its parent and not the reverse, so all named schemas are indexed."""

    def __init__(self, document: JsonObject) -> None:
        is_swagger = "swagger" in document
        self._prefix = "#/definitions/" if is_swagger else "#/components/schemas/"
        named_schemas = (
            document.get("definitions")
            if is_swagger
            else as_object(document.get("components")).get("schemas")
        )
        self._schemas = {
            f"{self._prefix}{name}": as_object(schema)
            for name, schema in as_object(named_schemas).items()
        }
        self._children: defaultdict[str, list[str]] = defaultdict(list)
        for reference, schema in self._schemas.items():
            for part in _list_parts(schema):
                if isinstance(parent := part.get("$ref"), str):
                    self._children[parent].append(reference)
        self._discriminators: dict[str, JsonObject] = {}
        roots = [name for name, schema in self._schemas.items() if _get_discriminator(schema)]
        self._branches: set[str] = set()
        for root in roots:
            branches = map(as_object, list_branches(self._schemas[root]))
            self._branches |= {str(branch.get("$ref")) for branch in branches}
            discriminator = _get_discriminator(self._schemas[root])
            self._discriminators[root] = discriminator
            for descendant in self._list_descendants(root):
                self._discriminators.setdefault(descendant, discriminator)

    def annotate_subtypes(self, reference: str, schema: Any) -> Any:
        """Return `schema`, the target of `reference`, with its own subtypes under `SUBTYPES`."""
        if (discriminator := self._discriminators.get(reference)) is None:
            return schema
        references = []
        if not list_branches(schema):
            mapped = self._resolve_mapping(discriminator) if _get_discriminator(schema) else {}
            references = [*mapped.values(), *self._list_descendants(reference)]
        subtypes = [
            Subtype(discriminator["propertyName"], values, {"$ref": child})
            for child in dict.fromkeys(references)
            if child in self._schemas and (values := self.list_values(discriminator, child))
        ]
        # A subtype must not inherit the list of its siblings, in either form.
        overrides: JsonObject = {"oneOf": [], "anyOf": []} if reference in self._branches else {}
        return overrides | schema | {SUBTYPES: subtypes}

    def list_values(self, discriminator: JsonObject, reference: str) -> list[str]:
        """List the values of `discriminator` that select the schema at `reference`."""
        mapping = self._resolve_mapping(discriminator)
        schema = self._schemas.get(reference, {})
        declared = [str(schema[key]) for key in VALUE_KEYWORDS if key in schema]
        mapped = [value for value, target in mapping.items() if target == reference]
        return mapped or declared or [reference.rpartition("/")[2]]

    def _resolve_mapping(self, discriminator: JsonObject) -> dict[str, str]:
        return {
            str(value): target if "/" in target else self._prefix + target
            for value, target in as_object(discriminator.get("mapping")).items()
            if isinstance(target, str)
        }

    def _list_descendants(self, ancestor: str) -> list[str]:
        references = [ancestor]
        descendants: dict[str, None] = {}
        while references:
            children = [child for parent in references for child in self._children.get(parent, ())]
            references = [child for child in dict.fromkeys(children) if child not in descendants]
            descendants |= dict.fromkeys(references)
        return list(descendants)


def _get_discriminator(schema: JsonObject) -> JsonObject:
    for part in (schema, *_list_parts(schema)):
        declared = part.get("discriminator")
        # OpenAPI 2.0 gives only the property's name.
        discriminator = declared if isinstance(declared, dict) else {"propertyName": declared}
        if isinstance(discriminator.get("propertyName"), str):
            return discriminator
    return {}


def _list_parts(schema: JsonObject) -> list[JsonObject]:
    parts = schema.get("allOf")
    return list(map(as_object, parts)) if isinstance(parts, list) else []
