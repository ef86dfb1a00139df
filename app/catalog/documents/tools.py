"""The search and entity extraction tools of a document source."""

from app.core.tool import DocumentsEndpoint, JsonObject, Tool

ENTITY_KINDS = ("person", "group", "location", "culture", "date", "numeral")


def build_document_tools(source: str, index: str) -> list[Tool]:
    search = Tool(
        name=f"search_for_{source}",
        description=f"Searches the {source} documents for passages about a person, thing or topic.",
        parameters=_build_object_schema(query={"type": "string", "description": "A few key words"}),
        response=[{"title": "string", "text": "string"}],
        source=source,
        api=source,
        endpoint=DocumentsEndpoint(index=index, operation="search"),
    )
    entities = Tool(
        name=f"entities_for_{source}",
        description="Lists the names, dates or numbers in a passage.",
        parameters=_build_object_schema(
            text={"type": "string", "description": "The passage."},
            kind={"type": "string", "enum": list(ENTITY_KINDS)},
        ),
        response=["string"],
        source=source,
        api=source,
        endpoint=DocumentsEndpoint(index=index, operation="entities"),
    )
    return [search, entities]


def _build_object_schema(**properties: JsonObject) -> JsonObject:
    return {"type": "object", "properties": properties, "required": list(properties)}
