import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from app.catalog.catalog import Catalog, SourceError
from app.catalog.readers.local import read_local_content
from app.catalog.spec import SourceSpec
from tests.support.data import get_public_data
from tests.support.sources import (
    build_openapi_document,
    build_parameter,
    build_tool_file,
    read_source,
)

KEY = "k3y-0123456789"
SCHEMES = {
    "header": {"type": "apiKey", "in": "header", "name": "X-App"},
    "query": {"type": "apiKey", "in": "query", "name": "appid"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "sid"},
    "bearer": {"type": "http", "scheme": "Bearer"},
    "basic": {"type": "http", "scheme": "basic"},
    "oauth": {"type": "oauth2", "flows": {}},
    "alias": {"$ref": "#/components/securitySchemes/header"},
    "malformed": {"type": "apiKey"},
}


@pytest.fixture
async def catalog(redis_client, settings):
    async with Catalog(redis_client, settings) as catalog:
        yield catalog


def build_document(*alternatives, paths=None):
    security = [{name: [] for name in names.split()} for names in alternatives]
    components = {"securitySchemes": SCHEMES}
    return build_openapi_document(
        paths or {"/a": {"get": {}}}, security=security, components=components
    )


async def put_source(catalog, **spec):
    source = await catalog.put_source("s", SourceSpec(**spec))
    return source, await catalog.get_credential(
        (await catalog.get_snapshot()).tools_by_source["s"][0]
    )


@pytest.mark.parametrize(
    ("alternatives", "auth", "headers", "query"),
    [
        (["header"], {}, {"X-App": KEY}, {}),
        (["alias"], {}, {"X-App": KEY}, {}),
        (["query", "header"], {}, {}, {"appid": KEY}),
        (["cookie"], {"headers": {"cookie": "a=b"}}, {"cookie": f"a=b; sid={KEY}"}, {}),
        (["bearer"], {}, {"Authorization": f"Bearer {KEY}"}, {}),
        (["basic", "oauth", "header"], {}, {"X-App": KEY}, {}),
        (["header query"], {"query": {"appid": "7"}}, {"X-App": KEY}, {"appid": "7"}),
        ([], {}, {"X-App": KEY}, {}),
    ],
)
async def test_an_api_key_is_applied_by_the_security_scheme(
    catalog, alternatives, auth, headers, query
):
    document = build_document(*alternatives)
    source, credential = await put_source(catalog, document=document, auth=auth | {"api_key": KEY})
    assert (credential.headers, credential.query) == (headers, query)
    assert KEY in credential.secrets
    assert source.missing_credentials == []


@pytest.mark.parametrize("location", ["header", "query", "cookie"])
def test_the_parameter_that_an_api_key_fills_is_not_offered(location):
    paths = {"/a": {"get": {"parameters": [build_parameter(SCHEMES[location]["name"], location)]}}}
    [tool] = read_source(build_document(location, paths=paths), auth={"api_key": KEY}).tools
    assert tool.parameters["properties"] == {}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (build_document("header query"), "requires X-App and appid together"),
        (build_document("basic"), "no unfilled security scheme"),
        (build_openapi_document({"/a": {"get": {}}}), "no unfilled security scheme"),
        (build_tool_file("sky", "now"), "needs an OpenAPI document"),
    ],
)
def test_an_api_key_with_no_single_location_is_rejected(document, message):
    with pytest.raises(SourceError, match=message):
        read_source(document, auth={"api_key": KEY})


async def test_missing_credentials_are_named_for_the_tools_that_are_kept(catalog):
    requirements = {"a": [], "b": [{}, {"query": []}], "c": [{"basic": []}, {"oauth": []}]}
    paths = {f"/{name}": {"get": {"security": security}} for name, security in requirements.items()}
    document = build_document("header", paths=paths | {"/d": {"get": {}, "put": {}}})
    source, _ = await put_source(catalog, document=document)
    assert source.missing_credentials == [
        "an API key in the header X-App (--api-key), for 2 of 5 tools",
        "a user and password (--basic), or a bearer token (--bearer), for 1 of 5 tools",
    ]
    source, _ = await put_source(catalog, document=document, exclude=["/d"], auth={"bearer": KEY})
    assert source.missing_credentials == []


async def test_the_request_for_a_document_does_not_carry_the_api_key(catalog, servers):
    async def get_document(request):
        assert KEY not in f"{request.url} {request.headers}"
        return web.json_response(build_document("query"))

    url = await servers.start([web.get("/", get_document)])
    _, credential = await put_source(catalog, url=url, base_url=url, auth={"api_key": KEY})
    assert credential.query == {"appid": KEY}


async def test_swagger_security_definitions_are_read(catalog):
    content = read_local_content(get_public_data("openapi/petstore2.json"))
    source, credential = await put_source(catalog, **content, auth={"api_key": KEY})
    assert credential.headers == {"api_key": KEY}
    assert [message.partition(",")[0] for message in source.missing_credentials] == [
        "a bearer token (--bearer)"
    ]


WORDS = st.sampled_from(["type", "in", "name", "scheme", "apiKey", "http", "header", "$ref"])
VALUES = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda children: st.lists(children) | st.dictionaries(WORDS, children),
)


@given(VALUES, VALUES)
def test_malformed_security_does_not_skip_tools(schemes, security):
    components = {"securitySchemes": schemes}
    assert read_source(
        build_openapi_document({"/a": {"get": {}}}, security=security, components=components)
    ).tools
