"""Request and response models for sources."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from yarl import URL

from app.core.credential import Auth
from app.core.pagination import Pagination
from app.core.stdio_server import StdioServer
from app.core.strict_model import StrictModel
from app.core.tool import JsonObject, Policy

SOURCE_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,47}$"

type Kind = Literal["openapi", "toolbench", "mcp", "documents"]


def _validate_http_url(text: str) -> str:
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host or set(url.host) & set("{} "):
        raise ValueError("must be an http:// or https:// URL")
    if url.user or url.password:
        raise ValueError("must not contain a user name or password; set auth.basic instead")
    return text


def _validate_base_url(text: str) -> str:
    if set(text) & set("?#{}"):
        raise ValueError("must not contain a query, fragment or placeholder; set keys in auth")
    return text


type WebAddress = Annotated[str, AfterValidator(_validate_http_url)]
type BaseAddress = Annotated[WebAddress, AfterValidator(_validate_base_url)]
type Patterns = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=1000)]


class Article(StrictModel):
    title: str
    text: str


class Skipped(BaseModel):
    operation: str
    reason: str


class PaginationRule(Pagination):
    tools: Patterns = Field(
        [], description="The tools that it applies to. Default: the reads with its parameters."
    )

    @model_validator(mode="after")
    def _check_scope(self) -> Self:
        if not (self.tools or self.parameter or self.size_parameter or self.scheme == "none"):
            raise ValueError("give tools, parameter or size_parameter, to select the paged tools")
        return self


class SourceOptions(StrictModel):
    base_url: BaseAddress | None = Field(None, description="Overrides the document's server URL.")
    auth: Auth = Auth()
    include: Patterns = Field([], description="Include only the tools that match a pattern.")
    exclude: Patterns = Field([], description="Exclude the tools that match a pattern.")
    reads: Patterns = Field([], description="Tools that only read, whatever their method.")
    writes: Patterns = Field([], description="Tools that write, whatever their method.")
    hide: Patterns = Field([], description="Parameters that the model is never offered.")
    policy: Policy = Policy()
    pagination: Annotated[list[PaginationRule], Field(max_length=100)] | PaginationRule = Field(
        [], description="How lists are paged, where detection fails. The first matching rule holds."
    )

    def require_exactly_one(self, *fields: str) -> Self:
        if sum(getattr(self, field) is not None for field in fields) != 1:
            raise ValueError(f"set exactly one of {', '.join(fields)}")
        return self


class SourceSpec(SourceOptions):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"url": "http://127.0.0.1:3000/swagger.v1.json"}]}
    )

    document: str | JsonObject | None = Field(
        None, description="An OpenAPI document or a ToolBench tool file, as text or an object."
    )
    url: WebAddress | None = Field(None, description="The URL of such a document.")
    files: dict[str, str] | None = Field(
        None, description="The text of ToolBench tool files, by `Category/tool.json`."
    )
    mcp_url: BaseAddress | None = Field(None, description="An MCP server, over streamable HTTP.")
    articles: list[Article] | None = Field(None, description="Documents to search.")
    skipped: list[Skipped] = Field([], description="Files that the client could not include.")

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        return self.require_exactly_one("document", "url", "files", "mcp_url", "articles")


class StdioSpec(SourceOptions):
    server: StdioServer


class Source(BaseModel):
    format: Literal[1] = 1
    name: str
    kind: Kind
    revision: str
    tool_count: int = Field(description="Includes the tools that write.")
    write_count: int
    base_url: str | None
    has_credential: bool
    declared: bool = Field(description="Whether it comes from the config file.")
    skipped: list[Skipped]
    missing_credentials: list[str] = Field(
        [], description="The credentials that the document requires and `auth` lacks."
    )
