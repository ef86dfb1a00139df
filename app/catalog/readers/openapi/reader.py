"""Conversion of each operation of an OpenAPI document to a tool."""

import re
from contextlib import suppress

from app.catalog.errors import SourceError
from app.catalog.names import build_identifier, build_tool_name, standardize_name
from app.catalog.readers.arguments import ArgumentsBuilder
from app.catalog.readers.effects import is_write
from app.catalog.readers.openapi.bodies import RequestBody
from app.catalog.readers.openapi.parameters import (
    add_parameter,
    find_accept_header,
    format_description,
)
from app.catalog.readers.openapi.responses import Responses
from app.catalog.readers.openapi.security import Security
from app.catalog.readers.openapi.servers import resolve_server_url
from app.catalog.readers.openapi.swagger import upgrade_operation
from app.catalog.readers.parse import OPERATION_METHODS
from app.catalog.readers.parsed_source import ParsedSource
from app.catalog.readers.schemas import SchemaSimplifier
from app.core.tool import HttpEndpoint, JsonObject, Tool

# CONNECT would open a tunnel, not call an operation.
SUPPORTED_METHOD = re.compile(r"(?!CONNECT$)[A-Z][A-Z0-9_-]*")


class OpenApiReader:
    def __init__(
        self, document: JsonObject, source: ParsedSource, fetched_from: str | None
    ) -> None:
        self.document = document
        self.source = source
        self.fetched_from = fetched_from
        self.schemas = SchemaSimplifier(document)
        self.security = Security(document, self.schemas.resolve_reference)
        info = document.get("info") or {}
        self.api_description = format_description(info.get("title"), info.get("description"))

    def read_tools(self) -> None:
        options = self.source.options
        if options.auth.api_key:
            auth = self.security.apply_api_key(options.auth, options.auth.api_key)
            self.source.options = options.model_copy(update={"auth": auth})
        # Without a server here, each operation may still declare its own.
        with suppress(SourceError):
            self.source.base_url = self._resolve_server_url()
        for path, item in (self.document.get("paths") or {}).items():
            if not path.startswith("x-"):
                with self.source.skip_on_error(path):
                    self._read_path(path, self.schemas.resolve_reference(item))

    def _read_path(self, path: str, item: JsonObject) -> None:
        operations = [(key.upper(), item[key]) for key in item if key in OPERATION_METHODS]
        for method, operation in [*operations, *(item.get("additionalOperations") or {}).items()]:
            identity = f"{method} {path}"
            with self.source.skip_on_error(identity):
                if not SUPPORTED_METHOD.fullmatch(method):
                    raise SourceError(f"method {method!r} is not supported")
                tags = [str(tag) for tag in operation.get("tags") or []]
                # Documents append a fragment to define several operations for one path.
                tool = self._build_tool(method, path.partition("#")[0], item, operation)
                missing_credential = self.security.describe_missing(
                    operation, self.source.options.auth
                )
                self.source.add_tool(tool, identity, [path, *tags], missing_credential)

    def _resolve_server_url(self, *scopes: JsonObject) -> str:
        nearest = next(
            ({"servers": scope["servers"]} for scope in scopes if scope.get("servers")), {}
        )
        return resolve_server_url(
            self.document | nearest, self.source.options.base_url, self.fetched_from
        )

    def _build_tool(self, method: str, path: str, item: JsonObject, operation: JsonObject) -> Tool:
        url = f"{self._resolve_server_url(operation, item)}/{path.removeprefix('/')}"
        operation = operation | {"parameters": self._list_parameters(item, operation)}
        if "swagger" in self.document:
            operation = upgrade_operation(operation, self.schemas)
        arguments = ArgumentsBuilder(self.source)
        for parameter in operation["parameters"]:
            add_parameter(arguments, parameter, url, self.schemas)
        for name in arguments.list_unbound_placeholders(url):
            add_parameter(arguments, {"name": name, "in": "path"}, url, self.schemas)
        body = RequestBody(operation.get("requestBody"), self.schemas)
        body.add_arguments(arguments)
        responses = Responses(operation, self.schemas)

        name = str(operation.get("operationId") or "")
        # Strict model servers accept only ASCII names.
        name = (
            name
            if build_identifier(name) and build_identifier(name).isascii()
            else f"{method} {path}"
        )
        api = standardize_name(self.source.name)
        description = format_description(operation.get("summary"), operation.get("description"))
        # A generated name starts with the method, which would classify every GET as a read.
        declared_name = name.removeprefix(f"{method} {path}")
        return Tool(
            name=build_tool_name(name, api),
            description=description,
            parameters=arguments.build_schema(),
            constraints=body.build_constraints(arguments),
            response=responses.build_shape(),
            writes=is_write(method, declared_name, path, description),
            source=self.source.name,
            operation=name,
            api=api,
            api_description=self.api_description,
            endpoint=HttpEndpoint(
                method=method,
                url=url,
                parameters=arguments.parameters,
                media_type=body.media_type,
                omit_empty_body=body.omit_when_empty,
                accept=self._choose_accept_header(operation, responses),
                response_media_types=responses.media_types,
                response_headers=responses.header_names,
            ),
        )

    def _choose_accept_header(self, operation: JsonObject, responses: Responses) -> str | None:
        if "accept" in map(str.lower, self.source.options.auth.headers):
            return None
        documented = find_accept_header(operation["parameters"], self.schemas)
        return documented or responses.build_accept_header()

    def _list_parameters(self, item: JsonObject, operation: JsonObject) -> list[JsonObject]:
        declared = (item.get("parameters") or []) + (operation.get("parameters") or [])
        resolved = map(self.schemas.resolve_reference, declared)
        return list(
            {(parameter["name"], parameter["in"]): parameter for parameter in resolved}.values()
        )
