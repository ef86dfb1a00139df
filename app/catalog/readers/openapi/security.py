"""Read a document's security schemes: where an API key goes, and which credential is missing."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import SecretStr

from app.catalog.errors import MALFORMED_INPUT_ERRORS, SourceError
from app.catalog.readers.json_objects import as_object
from app.core.credential import Auth
from app.core.tool import JsonObject

KEY_LOCATIONS = {"header": "header", "query": "query parameter", "cookie": "cookie"}
BEARER_TYPES = ("oauth2", "openidconnect")


@dataclass(frozen=True)
class Scheme:
    kind: str
    """A key of `KEY_LOCATIONS`, or else an HTTP authentication scheme such as `bearer`."""
    name: str = "Authorization"

    def describe_credential(self) -> str:
        if self.kind in KEY_LOCATIONS:
            return f"an API key in the {KEY_LOCATIONS[self.kind]} {self.name} (--api-key)"
        return {
            "bearer": "a bearer token (--bearer)",
            "basic": "a user and password (--basic)",
            "mutualtls": "a client certificate (not supported)",
        }.get(self.kind, f"{self.kind} authentication in the header Authorization (--header)")

    def is_satisfied(self, auth: Auth) -> bool:
        if self.kind == "query":
            return self.name in auth.query
        if self.kind == "cookie":
            return self.name in list_cookie_names(auth)
        if self.kind == "mutualtls":
            return False
        if self.name.lower() in map(str.lower, auth.headers):
            return True
        if self.kind == "header":
            return self.name.lower() == "authorization" and bool(auth.bearer or auth.basic)
        return bool({"bearer": auth.bearer, "basic": auth.basic}.get(self.kind))


class Security:
    """A document's security schemes. `resolve` follows a `$ref` within `document`."""

    def __init__(self, document: JsonObject, resolve: Callable[[Any], JsonObject]) -> None:
        self._document = document
        self._resolve = resolve
        self._schemes: dict[str, Scheme] = {}
        definitions = as_object(document.get("components")).get("securitySchemes")
        for name, node in as_object(definitions or document.get("securityDefinitions")).items():
            # The tools work without a malformed scheme, given an explicit credential.
            with suppress(*MALFORMED_INPUT_ERRORS):
                self._schemes[name] = parse_scheme(resolve(node))

    def describe_missing(self, operation: JsonObject, auth: Auth) -> str | None:
        """Return the credential that `operation` requires and `auth` lacks, if there is one."""
        alternatives = [
            " and ".join(
                scheme.describe_credential() for scheme in schemes if not scheme.is_satisfied(auth)
            )
            for schemes in self._list_alternatives(operation)
        ]
        return (
            ", or ".join(dict.fromkeys(alternatives))
            if alternatives and all(alternatives)
            else None
        )

    def apply_api_key(self, auth: Auth, api_key: SecretStr) -> Auth:
        """Return `auth` with `api_key` where the document expects it, or raise `SourceError`."""
        scheme = self._choose_scheme(auth)
        if scheme.kind == "bearer":
            return auth.model_copy(update={"bearer": api_key})
        if scheme.kind == "query":
            return auth.model_copy(update={"query": auth.query | {scheme.name: api_key}})
        name = scheme.name
        if scheme.kind == "cookie":
            name, cookies = get_cookie_header(auth)
            cookies += f"; {scheme.name}={api_key.get_secret_value()}"
            api_key = SecretStr(cookies.removeprefix("; "))
        # Constructing an `Auth` validates the header name, which comes from the document.
        return auth.model_copy(
            update={"headers": auth.headers | Auth(headers={name: api_key}).headers}
        )

    def _choose_scheme(self, auth: Auth) -> Scheme:
        """Pick the unsatisfied scheme that most operations accept; the first listed wins a tie."""
        required = [
            schemes
            for operation in self._iterate_operations()
            for schemes in self._list_alternatives(operation)
            if schemes
        ]
        # Some documents define a scheme and never refer to it.
        alternatives = required or [[scheme] for scheme in self._schemes.values()]
        counts = Counter(
            tuple(scheme for scheme in schemes if not scheme.is_satisfied(auth))
            for schemes in alternatives
        )
        ranked = [schemes for schemes, _ in counts.most_common()]
        key_groups = [
            [scheme for scheme in schemes if scheme.kind in KEY_LOCATIONS] for schemes in ranked
        ]
        if single_keys := [group[0] for group in key_groups if len(group) == 1]:
            return single_keys[0]
        if any(Scheme("bearer") in schemes for schemes in ranked) and not auth.basic:
            return Scheme("bearer")
        if group := next(filter(None, key_groups), None):
            names = " and ".join(scheme.name for scheme in group)
            raise SourceError(
                f"auth.api_key is ambiguous: the document requires {names} together;"
                " set them by name with --header or --query"
            )
        raise SourceError(
            "auth.api_key: the document has no unfilled security scheme for an API key;"
            " use --header, --query, --bearer or --basic"
        )

    def _iterate_operations(self) -> Iterator[JsonObject]:
        for item in as_object(self._document.get("paths")).values():
            with suppress(*MALFORMED_INPUT_ERRORS):
                members = self._resolve(item)
                yield from (member for member in members.values() if isinstance(member, dict))

    def _list_alternatives(self, operation: JsonObject) -> list[list[Scheme]]:
        """List the sets of schemes of which `operation` accepts any one. An empty set is none."""
        requirements = operation.get("security", self._document.get("security"))
        return [
            [self._schemes[name] for name in as_object(requirement) if name in self._schemes]
            for requirement in (requirements if isinstance(requirements, list) else [])
        ]


def parse_scheme(definition: JsonObject) -> Scheme:
    kind = definition["type"].lower()
    if kind == "apikey":
        if (location := definition["in"].lower()) not in KEY_LOCATIONS:
            raise ValueError(f"unknown API key location {location!r}")
        return Scheme(location, str(definition["name"]))
    if kind == "http":
        return Scheme(definition["scheme"].lower())
    return Scheme("bearer" if kind in BEARER_TYPES else kind)


def get_cookie_header(auth: Auth) -> tuple[str, str]:
    """Return the name of the `Cookie` header as `auth` spells it, and its value."""
    for name, value in auth.headers.items():
        if name.lower() == "cookie":
            return name, value.get_secret_value()
    return "Cookie", ""


def list_cookie_names(auth: Auth) -> list[str]:
    _, cookies = get_cookie_header(auth)
    return [cookie.partition("=")[0].strip() for cookie in cookies.split(";") if cookie]
