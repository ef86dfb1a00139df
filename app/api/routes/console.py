"""Serves the console's files, which contain no data and so need no API key."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

STATIC_FILES = StaticFiles(directory=Path(__file__).parents[2] / "console")
# With Trusted Types required and no policy allowed, the browser refuses to parse text as markup.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
async def get_index_page(request: Request) -> Response:
    return await get_static_file("index.html", request)


@router.get("/console/{name}")
async def get_static_file(name: str, request: Request) -> Response:
    response = await STATIC_FILES.get_response(name, request.scope)
    response.headers.update(HEADERS)
    return response
