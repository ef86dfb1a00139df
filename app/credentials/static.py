"""Static credentials: the `auth` of a source, stored with each of its revisions."""

from base64 import b64encode
from hashlib import scrypt
from typing import Literal

from pydantic import field_validator
from pydantic_core import to_json

from app.core.credential import Auth, Credential
from app.core.tool import FrozenModel, Tool
from app.core.urls import get_endpoint_url, get_origin
from app.credentials.secret_detection import find_secrets, list_secret_encodings


class ScopedCredential(FrozenModel):
    """A stored credential and the only origins to which it may be sent."""

    format: Literal[1] = 1
    credential: Credential
    origins: frozenset[str]

    @field_validator("credential")
    @classmethod
    def _recompute_secrets(cls, credential: Credential) -> Credential:
        """Ignore the stored `secrets`, which an earlier version may have detected differently."""
        return _attach_secrets(credential)

    def get_for_tool(self, tool: Tool) -> Credential | None:
        """Return the credential if the endpoint of `tool` is on one of `origins`."""
        url = get_endpoint_url(tool)
        return self.credential if url and get_origin(url) in self.origins else None


def build_credential(auth: Auth) -> Credential | None:
    """Convert `auth` to a `Credential`, or return None if it is empty.

    The fingerprint uses scrypt to resist password cracking, so call this in a thread.
    """
    headers = {name: value.get_secret_value() for name, value in auth.headers.items()}
    query = {name: value.get_secret_value() for name, value in auth.query.items()}
    if auth.bearer:
        headers["Authorization"] = f"Bearer {auth.bearer.get_secret_value()}"
    if auth.basic:
        user, _, password = auth.basic.get_secret_value().partition(":")
        headers["Authorization"] = f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"
    if not headers and not query:
        return None
    digest = scrypt(to_json([headers, query]), salt=b"toolsolve", n=2**14, r=8, p=1, dklen=8)
    api_key = auth.api_key.get_secret_value() if auth.api_key else None
    return _attach_secrets(
        Credential(headers=headers, query=query, api_key=api_key, fingerprint=digest.hex())
    )


def _attach_secrets(credential: Credential) -> Credential:
    fields = (credential.headers, credential.query, {"api_key": credential.api_key or ""})
    secrets = list_secret_encodings(secret for values in fields for secret in find_secrets(values))
    return credential.model_copy(update={"secrets": secrets})
