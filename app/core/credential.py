"""Authentication as an operator configures it (`Auth`) and as a request sends it (`Credential`)."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from app.core.strict_model import StrictModel
from app.core.tool import FrozenModel


def _validate_secret(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not text or not text.isprintable():
        raise ValueError("must be one line of printable text, and not empty")
    return SecretStr(text)


type Secret = Annotated[SecretStr, AfterValidator(_validate_secret)]
type HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]


class Auth(StrictModel):
    api_key: Secret | None = Field(
        None, description="Sent where the OpenAPI document's security scheme says."
    )
    bearer: Secret | None = None
    basic: Secret | None = Field(None, description="As `user:password`.")
    headers: dict[HeaderName, Secret] = Field({})
    query: dict[str, Secret] = Field({})

    @model_validator(mode="after")
    def _validate_authorization(self) -> Self:
        if self.bearer and self.basic:
            raise ValueError("set bearer or basic, not both")
        return self


class Credential(FrozenModel):
    headers: dict[str, str] = Field({}, repr=False)
    query: dict[str, str] = Field({}, repr=False)
    api_key: str | None = Field(None, repr=False)
    """A value in `headers` or `query` that is a secret regardless of its name and format."""
    secrets: tuple[str, ...] = Field((), repr=False)
    """Each secret, in every encoding in which an API might echo it."""
    fingerprint: str
    """A digest that identifies the credential and is safe to disclose."""
