"""The response headers that describe a page."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from app.core.pagination import HEADER_PREFIX
from app.core.tool import HttpEndpoint, Tool
from workers.tools.pagination.fields import normalize_name

HEADER_NAME = re.compile(
    r"link|contentrange|(?:x(?:wp|ms)?)?(?:pagination|paging)?"
    r"(?P<field>total[a-z]*|(?:page|item|result)count|(?:current)?page|has(?:more|next)[a-z]*"
    r"|next[a-z]*|cursor|continuation(?:token)?)"
)
LINK = re.compile(r"<([^<>]*)>([^<]*)")
RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.IGNORECASE)


def select_header_names(tool: Tool, names: Iterable[str]) -> list[str]:
    """List, in lower case, the `names` that are needed to find the next page."""
    declared = tool.pagination
    paths = (declared.next, declared.total, declared.has_more) if declared else ()
    declared_paths = {path.lower() for path in paths if path}
    return [
        name
        for name in dict.fromkeys(map(str.lower, names))
        if HEADER_NAME.fullmatch(normalize_name(name)) or HEADER_PREFIX + name in declared_paths
    ]


def declares_link_header(tool: Tool) -> bool:
    names = tool.endpoint.response_headers if isinstance(tool.endpoint, HttpEndpoint) else ()
    return "link" in map(str.lower, names)


def parse_headers(tool: Tool, headers: Mapping[str, str]) -> dict[str, Any]:
    """Return `headers` under the normalized names that a response body would use."""
    fields: dict[str, Any] = {}
    for name, text in headers.items():
        if (match := HEADER_NAME.fullmatch(normalize_name(name))) and match["field"]:
            fields[match["field"]] = text
    content_range = headers.get("content-range", "")
    if not content_range.startswith("bytes") and (total := re.search(r"/(\d+)$", content_range)):
        fields["totalcount"] = total[1]
    links = _parse_links(headers.get("link", ""))
    is_omitted = "link" not in headers and declares_link_header(tool)
    if is_omitted or links.keys() & {"next", "prev", "previous", "first", "last"}:
        fields |= {"nexturl": links.get("next"), "lasturl": links.get("last")}
    return fields


def _parse_links(header: str) -> dict[str, str]:
    """Return the URL for each relation in a `Link` header (RFC 8288)."""
    links: dict[str, str] = {}
    for url, attributes in LINK.findall(header):
        # Sentry always sends a next link, and marks the one that has no rows.
        if (match := RELATION.search(attributes)) and 'results="false"' not in attributes:
            links |= dict.fromkeys((match[1] or match[2] or "").lower().split(), url.strip())
    return links
