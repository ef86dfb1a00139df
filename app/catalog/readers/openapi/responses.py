"""What an operation declares about its successful responses."""

from contextlib import suppress
from typing import Any

from app.catalog.errors import MALFORMED_INPUT_ERRORS
from app.catalog.readers.openapi.media_types import MEDIA_TYPE, is_json, rank_media_type
from app.catalog.readers.schemas import SchemaSimplifier
from app.core.shapes import infer_shape
from app.core.tool import JsonObject


class Responses:
    """A tool works without these declarations, so a malformed one is ignored."""

    def __init__(self, operation: JsonObject, schemas: SchemaSimplifier) -> None:
        self._schemas = schemas
        self._responses: list[JsonObject] = []
        self.media_types: tuple[str, ...] = ()
        self.header_names: tuple[str, ...] = ()
        with suppress(*MALFORMED_INPUT_ERRORS):
            declared = operation["responses"]
            statuses = sorted(status for status in declared if status.startswith(("2", "3")))
            self._responses = [
                schemas.resolve_reference(declared[status]) for status in statuses or ["default"]
            ]
            self.header_names = self._list_keys("headers")
            produces = operation.get("produces", schemas.document.get("produces")) or ()
            media_types = filter(MEDIA_TYPE.fullmatch, self._list_keys("content") or produces)
            self.media_types = tuple(sorted(media_types, key=rank_media_type))

    def build_accept_header(self) -> str | None:
        """Accept only JSON if it is declared, since servers ignore the order of a list."""
        return next(filter(is_json, self.media_types), ", ".join(self.media_types) or None)

    def build_shape(self) -> Any:
        with suppress(*MALFORMED_INPUT_ERRORS):
            media = self._responses[0]
            if content := media.get("content"):
                media = self._schemas.resolve_reference(content[min(content, key=rank_media_type)])
            if media.get("schema"):
                return self._schemas.build_shape(media["schema"])
            if not content and self.header_names and "example" not in media:
                return dict.fromkeys(self.header_names, "string")  # The result of an empty body.
            return infer_shape(media["example"])
        return None

    def _list_keys(self, section: str) -> tuple[str, ...]:
        keys = (str(key) for response in self._responses for key in response.get(section) or ())
        return tuple(dict.fromkeys(keys))
