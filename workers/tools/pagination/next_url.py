"""Next URLs, which are followed only on the origin of their tool."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from yarl import URL

from app.core.redaction import REDACTED
from app.core.tool import HttpEndpoint, JsonObject, Tool
from workers.tools.pagination.errors import IncompleteListError

NEXT_URL_ARGUMENT = "@next_url"
"""The argument that carries a next URL. It may be relative to the first page's URL."""
REDACTED_QUERY_PAIR = re.compile(rf"(?<=[?&])[^=&]+={re.escape(REDACTED)}(&|$)")


def is_on_origin(tool: Tool, url: str) -> bool:
    """Check that `url`, which may be relative, has the scheme, host and port of `tool`."""
    if not isinstance(tool.endpoint, HttpEndpoint):
        return False
    try:
        source = URL(tool.endpoint.url)
        target = source.join(URL(url))
        origins = {(parsed.scheme, parsed.host, parsed.port) for parsed in (source, target)}
    except ValueError:
        return False
    return len(origins) == 1 and target.user is None and target.password is None


def add_next_url(tool: Tool, arguments: JsonObject, url: str) -> JsonObject:
    """Return `arguments` with `url`, or raise `IncompleteListError` if it has another origin."""
    # The URL may repeat the credential, which the HTTP client adds again.
    url = REDACTED_QUERY_PAIR.sub("", url).rstrip("&")
    with suppress(ValueError):
        url = urljoin(arguments.get(NEXT_URL_ARGUMENT, ""), url)
    if not is_on_origin(tool, url):
        raise IncompleteListError("its next page is not on the source's origin")
    return arguments | {NEXT_URL_ARGUMENT: url}


def split_next_url(arguments: JsonObject) -> tuple[JsonObject, str | None]:
    """Separate the tool's own arguments from the next URL."""
    own_arguments = dict(arguments)
    return own_arguments, own_arguments.pop(NEXT_URL_ARGUMENT, None)
