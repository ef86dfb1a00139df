"""Detection of secrets among configured values, by name and format.

A value that could be a credential is a secret. A setting, such as an API version, is not:
redacting it would corrupt the responses that happen to contain it.
"""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from urllib.parse import parse_qsl, quote, quote_plus, unquote

CREDENTIAL_NAME = re.compile(
    r"key|token|secret|passw|passphrase|passcode|auth(?!or(?!i[sz]))|credential|cookie|sess|"
    r"signature|bearer|jwt|licen[cs]e|app_?id|(?:^|_)(?:pass|pwd?|pin|pat|sig|sid|otp|code)$"
)
SETTING_NAME = re.compile(
    r"(?:^|_)(?:version|accept|content_type|user_agent|encoding|charset|format|units?|theme|"
    r"lang|language|locale|region|(?:country|currency|language)_code|country|currency|"
    r"time_?zone|tz|host|beta|prefer)$"
)
ROUTING_SEGMENT = re.compile(
    r"api|rest|mcp|sse|graphql|(?:json|xml)?rpc|v?\d{1,2}(?:\.\d{1,2})*(?:(?:alpha|beta)\d?)?|\d{4}-\d\d-\d\d|",
    re.I,
)
CREDENTIAL_SEGMENT = re.compile(r"(?:api[-_]?)?(?:key|token|secret)s?|(?:web)?hooks?", re.I)
CREDENTIAL_WORD = re.compile(r"secret|token|passw|(?<![a-z])key", re.I)
WORD = re.compile(r".{,3}|\d{4}|(?:[A-Z]?[a-z]{2,14}(?:[A-Z][a-z]{2,14}){,3}|[A-Z]{4,10})\d?")
CONSONANT_RUN = re.compile(r"[b-df-hj-np-tv-xz]{6}", re.I)
SEPARATORS = re.compile(r"[\s/\\_.,:;@+=~-]+")
SCHEME = re.compile(r"(?:bearer|basic|token|bot|(?:api[-_]?)?key) +", re.I)
PAIR = re.compile(r"""([\w.-]+)(?:=|"\s*:\s*)(?:"([^"]*)"|'([^']*)'|([^\s,;&"{}]+))""")
URL = re.compile(r"[a-z][\w+.:-]*://(?:([^/?#]*)@)?[^/?#]*([^?#]*)\??([^#]*)", re.I)
FILE_PATH = re.compile(r"(?:~|\.{,2})/")

MAX_PLAIN_DIGITS = 8
"""The number of digits in a date."""
MIN_SECRET_LENGTH = 4
"""Redacting a shorter value would corrupt ordinary responses."""
MIN_PASSPHRASE_LENGTH = 20
MIN_PART_LENGTH = 8
MAX_NESTED_PAIRS = 16


def find_secrets(values: Mapping[str, str]) -> Iterator[str]:
    """Yield the secrets in `values`: headers, query parameters or environment variables."""
    for name, value in values.items():
        if _is_credential_name(name):
            yield from _split_credential(name, value)
        elif URL.match(value):
            yield from find_url_secrets(value)
        elif not _is_setting_name(name):
            if could_be_credential(value) or SCHEME.match(value):
                yield from _split_credential(name, value)
            else:
                yield from _find_pair_secrets(value)


def find_url_secrets(url: str) -> Iterator[str]:
    """Yield the secrets in the user information, path and query of `url`."""
    if not (match := URL.match(url)):
        return
    user_info, path, query = match.groups()
    if user_info:
        yield from _split_user_info(user_info)
        yield from _split_user_info(unquote(user_info))
    for previous, segment in pairwise(path.split("/")):
        is_labeled = CREDENTIAL_SEGMENT.fullmatch(previous) and len(segment) >= MIN_PART_LENGTH
        if ROUTING_SEGMENT.fullmatch(segment) or segment.startswith("{"):
            continue
        if is_labeled or could_be_credential(unquote(segment)):
            yield from _split_credential("", segment)
    yield from find_secrets(dict(parse_qsl(query)))


def find_command_secrets(command: Sequence[str], environment: Mapping[str, str]) -> Iterator[str]:
    """Yield the secrets in the arguments and environment of a child process."""
    values = list(environment.items())
    for previous, argument in pairwise(command):
        if labeled := re.fullmatch(r"([\w-]+)(?:=|: *(?!//))(.+)", argument):
            values.append((labeled[1], labeled[2]))
        if not argument.startswith("--"):
            option = previous if re.fullmatch(r"-[\w-]+", previous) else ""
            if not labeled or _is_credential_name(option):
                values.append((option, argument))
    for name, value in values:
        if _is_credential_name(name) or not FILE_PATH.match(value):
            yield from find_secrets({name: value})


def list_secret_encodings(secrets: Iterable[str]) -> tuple[str, ...]:
    """List each of `secrets` both literally and URL-encoded, longest first."""
    encodings = {
        encoding
        for secret in secrets
        if len(secret) >= MIN_SECRET_LENGTH
        for encoding in (secret, quote(secret, safe=""), quote_plus(secret, safe="/?:@"))
    }
    return tuple(sorted(encodings, key=lambda encoding: (-len(encoding), encoding)))


def could_be_credential(text: str) -> bool:
    """Return whether `text` is anything other than ordinary words, small numbers and dates."""
    return bool(
        not all(WORD.fullmatch(part) or not part.isascii() for part in SEPARATORS.split(text))
        or sum(map(str.isdigit, text)) > MAX_PLAIN_DIGITS
        or CONSONANT_RUN.search(text)
        or (len(text) > MIN_PART_LENGTH and CREDENTIAL_WORD.search(text))
        or (len(text) >= MIN_PASSPHRASE_LENGTH and not re.search(r"[\s/.]", text))
    )


def _split_credential(name: str, value: str) -> Iterator[str]:
    """Yield `value` without its scheme, and each part that an API could echo alone."""
    has_scheme = SCHEME.match(value) or name.lower().endswith("authorization")
    credential = value.split(maxsplit=1)[-1] if has_scheme else value
    yield from (credential, unquote(credential))
    if value.lower().startswith("basic "):
        with suppress(ValueError):
            yield from _split_user_info(b64decode(credential).decode())
    yield from find_url_secrets(credential)
    yield from _find_pair_secrets(credential)
    if not URL.match(credential) and not PAIR.search(credential.rstrip("=")):
        parts = re.split(r"""[\s:,;|"'\[\]]+""", unquote(credential))
        yield from (
            part for part in parts if len(part) >= MIN_PART_LENGTH and could_be_credential(part)
        )


def _split_user_info(user_info: str) -> Iterator[str]:
    """Yield the password, and the user name if it is the secret, as in `KEY:` or `KEY:X`."""
    user, _, password = user_info.partition(":")
    yield password
    if len(password) <= 1 or could_be_credential(user):
        yield user


def _find_pair_secrets(text: str) -> Iterator[str]:
    """Yield the secrets among the `name=value` pairs or JSON members of `text`."""
    for name, *alternatives in PAIR.findall(text):
        value = "".join(alternatives)
        if len(value) >= MIN_PART_LENGTH and not _is_setting_name(name):
            yield from (value, unquote(value))
        is_base64_padding = not value.strip("=")
        if not is_base64_padding and value.count("=") <= MAX_NESTED_PAIRS:
            yield from find_secrets({name: value})


def _is_credential_name(name: str) -> bool:
    return bool(CREDENTIAL_NAME.search(_normalize_name(name))) and not _is_setting_name(name)


def _is_setting_name(name: str) -> bool:
    return bool(SETTING_NAME.search(_normalize_name(name)))


def _normalize_name(name: str) -> str:
    return re.sub(r"[-. ]|(?<=[a-z])(?=[A-Z])", "_", name).lower()
