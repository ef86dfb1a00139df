"""Call every operation of the public documents with seeded values, and check what arrives."""

import random
from collections import Counter

import pytest
from aiohttp import web

from app.core.events import ToolCall
from tests.support.data import DATA, get_public_data
from tests.support.openapi_checks import (
    Input,
    assert_contains,
    list_received_pairs,
    parse_request,
    unmarshal_request,
)
from tests.support.openapi_operations import list_operations, load_document
from tests.support.openapi_values import TEXT_ALPHABET, TOKEN_ALPHABET, ValueGenerator, resolve

# Without the data set, one placeholder reports the skip and its reason.
FILE_NAMES = sorted(path.name for path in (DATA / "openapi").glob("*")) or ["missing"]
OPTIONAL_RATES = (0, 0.5, 1)


class OperationCall:
    """Values for one operation, generated from the document and not from the tool."""

    def __init__(self, document, operation, generator):
        self.document, self.operation = document, operation
        self.values = []
        self.whole_body = None
        self.parameter_inputs = [
            self.read_parameter(operation_input) for operation_input in operation["parameters"]
        ]
        for parameter, operation_input in zip(
            operation["parameters"], self.parameter_inputs, strict=True
        ):
            if parameter.get("required") or generator.include_optional():
                self.values.append(
                    (
                        operation_input,
                        generator.generate(
                            operation_input.schema, choose_alphabet(operation_input)
                        ),
                    )
                )
        body = operation["requestBody"]
        self.media_type, media = next(iter(body.get("content", {"": {}}).items()))
        self.body_schema = generator.merge_parts(media.get("schema", {}))
        self.field_inputs = [
            self.read_parameter(
                media.get("encoding", {}).get(name, {})
                | {"name": name, "in": "field", "schema": node}
            )
            for name, node in self.body_schema.get("properties", {}).items()
        ]
        if body.get("required") or (body and generator.include_optional()):
            value = generator.generate(self.body_schema, TEXT_ALPHABET)
            if self.field_inputs:
                self.values += [
                    (field, value[field.name]) for field in self.field_inputs if field.name in value
                ]
            elif value != {}:
                self.whole_body = value

    def read_parameter(self, node):
        schema = resolve(self.document, node["schema"])
        return Input(node["name"], node["in"], schema, node.get("style"), node.get("explode"))

    def build_arguments(self, tool):
        names = {
            (parameter.wire_name, parameter.location): name
            for name, parameter in tool.endpoint.parameters.items()
        }
        arguments = {
            names[operation_input.name, operation_input.location]: value
            for operation_input, value in self.values
        }
        if self.whole_body is not None:
            arguments[names["body", "body"]] = self.whole_body
        return arguments

    def build_readable_operation(self):
        """Return the operation without the inputs that openapi-core misreads."""
        pairs = zip(self.operation["parameters"], self.parameter_inputs, strict=True)
        readable = {
            "parameters": [
                node for node, operation_input in pairs if not operation_input.is_misread(None)
            ]
        }
        if body := self.operation["requestBody"]:
            media = body["content"][self.media_type]
            if misread := {
                field.name for field in self.field_inputs if field.is_misread(self.media_type)
            }:
                fields = {
                    field.name: field.schema
                    for field in self.field_inputs
                    if field.name not in misread
                }
                required = [name for name in self.body_schema.get("required", ()) if name in fields]
                schema = self.body_schema | {"properties": fields, "required": required}
                media = media | {"schema": schema}
            readable["requestBody"] = body | {"content": {self.media_type: media}}
        return readable

    def check_request(self, method, path, request):
        """Assert that `request` is valid and complete, and count its values by their check."""
        readable = self.build_readable_operation()
        result = unmarshal_request(self.document, method, path, readable, request)
        counts = Counter()
        expected_pairs = {"query": [], "cookie": [], "field": []}
        for operation_input, value in self.values:
            is_misread = operation_input.is_misread(self.media_type)
            counts["style table" if is_misread else "openapi-core"] += 1
            if not is_misread:
                is_field = operation_input.location == "field"
                decoded = (
                    result.body
                    if is_field
                    else getattr(result.parameters, operation_input.location)
                )
                assert_contains(decoded[operation_input.name], value)
            if operation_input.location == "path" and is_misread:
                assert operation_input.build_expected_segment(value) in request.path.split("/")
            elif (
                operation_input.location in expected_pairs
                and operation_input.schema.get("format") != "binary"
            ):
                expected_pairs[operation_input.location] += operation_input.list_expected_pairs(
                    value
                )
            elif operation_input.location == "field":
                assert request.files[operation_input.name].read().decode() == value
        if self.whole_body is not None:
            counts["openapi-core"] += 1
            assert_contains(result.body, self.whole_body)
        if request.is_json:
            del expected_pairs["field"]
        for location, pairs in expected_pairs.items():
            assert sorted(list_received_pairs(request, location)) == sorted(pairs)
        return counts


def choose_alphabet(operation_input):
    """A delimiter inside an item is ambiguous once decoded, and so is `/` in a path."""
    is_query_scalar = (
        operation_input.location == "query" and operation_input.schema.get("type") == "string"
    )
    return (
        TEXT_ALPHABET
        if is_query_scalar or operation_input.style == "deepObject"
        else TOKEN_ALPHABET
    )


@pytest.mark.filterwarnings("ignore:Use of allowEmptyValue")
@pytest.mark.parametrize("file_name", FILE_NAMES)
async def test_every_operation_sends_a_valid_request(file_name, harness, servers, record_property):
    document_path = get_public_data(f"openapi/{file_name}")
    document = load_document(document_path)
    received = []

    async def record_request(request):
        headers, body = list(request.headers.items()), await request.read()
        received.append(parse_request(request.method, request.raw_path, headers, body))
        return web.json_response({"saved": True})

    url = await servers.start([web.route("*", "/{path:.*}", record_request)])
    await harness.add_source(document=document_path.read_text(encoding="utf-8"), base_url=f"{url}/")
    counts = Counter()
    for tool, (method, path, operation) in zip(
        harness.tools.values(), list_operations(document), strict=True
    ):
        for optional_rate in OPTIONAL_RATES:
            rng = random.Random(f"{method} {path} {optional_rate}")
            call = OperationCall(document, operation, ValueGenerator(document, rng, optional_rate))
            arguments = call.build_arguments(tool)
            try:
                task = harness.create_task(writes="allow", memory=False)
                result = await task.run_call(ToolCall(tool=tool.name, arguments=arguments))
                assert result.ok, result.error
                [request] = received
                counts += call.check_request(method, path.partition("#")[0], request)
            except Exception as error:
                error.add_note(f"{method.upper()} {path} with {arguments}")
                raise
            received.clear()
            counts["requests"] += 1
    record_property("counts", dict(counts))
