"""The output of a reader: a source's tools, named and filtered, and its skipped operations."""

import fnmatch
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from app.catalog.errors import MALFORMED_INPUT_ERRORS, SourceError, describe_error
from app.catalog.names import add_hash_suffix
from app.catalog.readers.openapi.security import list_cookie_names
from app.catalog.readers.pagination import apply_rule
from app.catalog.spec import Kind, Skipped, SourceOptions
from app.core.tool import Parameter, Tool


class PatternMatcher:
    """Matches labels against glob patterns, and tracks the patterns that have never matched."""

    def __init__(self, patterns: list[str]) -> None:
        self.unmatched = {
            pattern: re.compile(fnmatch.translate(pattern), re.I) for pattern in patterns
        }
        self._combined = re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", re.I)

    def matches_any(self, labels: Sequence[str]) -> bool:
        matching = list(filter(self._combined.match, labels))
        for pattern, regex in list(self.unmatched.items()) if matching else ():
            if any(map(regex.match, matching)):
                del self.unmatched[pattern]
        return bool(matching)


class ParsedSource:
    def __init__(self, name: str, kind: Kind, options: SourceOptions) -> None:
        if options.auth.api_key and kind != "openapi":
            raise SourceError(
                "auth.api_key needs an OpenAPI document with a security scheme;"
                " use --header, --query or --bearer"
            )
        self.name = name
        self.kind = kind
        self.options = options
        self.base_url = options.base_url
        self.tools: list[Tool] = []
        self.skipped: list[Skipped] = []
        self.filtered_count = 0
        self.missing_credentials: Counter[str] = Counter()
        self._names: set[str] = set()
        self._include = PatternMatcher(options.include or ["*"])
        self._exclude = PatternMatcher(options.exclude)
        self._reads = PatternMatcher(options.reads)
        self._writes = PatternMatcher(options.writes)
        self._hidden = PatternMatcher(options.hide)
        rules = options.pagination if isinstance(options.pagination, list) else [options.pagination]
        self._pagination_rules = [(rule, PatternMatcher(rule.tools or ["*"])) for rule in rules]
        self._applied_rule_indexes: set[int] = set()

    @contextmanager
    def skip_on_error(self, operation: str) -> Iterator[None]:
        """Record `operation` as skipped if the block fails, so that other operations still load."""
        try:
            yield
        except MALFORMED_INPUT_ERRORS as error:
            self.skipped.append(Skipped(operation=operation, reason=describe_error(error)))

    def add_tool(
        self,
        tool: Tool,
        identity: str,
        groups: Sequence[str] = (),
        missing_credential: str | None = None,
    ) -> None:
        """Add `tool` unless it is filtered out. It is named first, so filters never affect names.

        `identity` resolves name collisions. Patterns match it and `groups`, as well as the name.
        """
        name = add_hash_suffix(tool.name, identity) if tool.name in self._names else tool.name
        if name in self._names:
            name = add_hash_suffix(tool.name, f"{identity} {len(self._names)}")
        self._names.add(name)
        labels = [name, tool.operation, identity, *groups]
        writes = self._writes.matches_any(labels) or (
            tool.writes and not self._reads.matches_any(labels)
        )
        is_included, is_excluded = (
            self._include.matches_any(labels),
            self._exclude.matches_any(labels),
        )
        if is_excluded or not is_included:
            self.filtered_count += 1
            return
        if missing_credential:
            self.missing_credentials[missing_credential] += 1
        changes = {"name": name, "writes": writes, "policy": self.options.policy}
        self.tools.append(self._apply_pagination(tool.model_copy(update=changes), labels))

    def check_patterns(self) -> None:
        """Raise `SourceError` for an unmatched pattern, since a typo could expose a tool."""
        matchers = (self._include, self._exclude, self._writes, self._hidden)
        for option, matcher in zip(("include", "exclude", "writes", "hide"), matchers, strict=True):
            if matcher.unmatched:
                raise SourceError(f"{option}: {', '.join(matcher.unmatched)} matches nothing")
        for index in range(len(self._pagination_rules)):
            if index not in self._applied_rule_indexes:
                raise SourceError(
                    f"pagination: rule {index + 1} applies to no tool that only reads"
                )

    def _apply_pagination(self, tool: Tool, labels: Sequence[str]) -> Tool:
        for index, (rule, matcher) in enumerate(self._pagination_rules):
            if matcher.matches_any(labels) and (paged_tool := apply_rule(tool, rule)):
                self._applied_rule_indexes.add(index)
                return paged_tool
        return tool

    def is_hidden(self, argument: str, parameter: Parameter) -> bool:
        """Return whether `parameter` is set by the credential or matches the `hide` option."""
        auth, name = self.options.auth, parameter.wire_name
        if parameter.location != "path" and self._hidden.matches_any([name, argument]):
            return True
        if parameter.location == "header" and name.lower() in map(str.lower, auth.headers):
            return True
        if parameter.location == "cookie" and name in list_cookie_names(auth):
            return True
        return parameter.location == "query" and name in auth.query
