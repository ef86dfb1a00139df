"""The operator's RapidAPI key (`TOOLSOLVE_RAPIDAPI_KEY`), which all RapidAPI tools share."""

import re
from functools import lru_cache
from hashlib import sha256

from app.core.credential import Credential
from app.core.tool import HttpEndpoint
from app.credentials.secret_detection import list_secret_encodings

RAPIDAPI_URL = re.compile(
    r"https://([\w.-]+\.p\.rapidapi\.com)(?::443)?(?:[/?]|$)", re.I | re.ASCII
)


def add_rapidapi_key(
    credential: Credential | None, endpoint: HttpEndpoint, key: str
) -> Credential | None:
    """Add `key` to `credential` if `endpoint` is on RapidAPI and `credential` has no such key."""
    match = RAPIDAPI_URL.match(endpoint.url)
    host = endpoint.rapidapi_host or (match and match[1])
    if not host or (credential and "x-rapidapi-key" in map(str.lower, credential.headers)):
        return credential
    shared = _build_rapidapi_credential(host, key)
    if credential is None:
        return shared
    return Credential(
        headers=shared.headers | credential.headers,
        query=credential.query,
        secrets=tuple(sorted(credential.secrets + shared.secrets, key=len, reverse=True)),
        fingerprint=credential.fingerprint + shared.fingerprint,
    )


@lru_cache(maxsize=4096)
def _build_rapidapi_credential(host: str, key: str) -> Credential:
    return Credential(
        headers={"X-RapidAPI-Key": key, "X-RapidAPI-Host": host},
        secrets=list_secret_encodings([key]),
        fingerprint=sha256(key.encode()).hexdigest()[:16],
    )
