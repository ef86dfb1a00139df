"""The tool type, to which the operations of every kind of source are converted."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from app.core.pagination import Pagination

type JsonObject = dict[str, Any]


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True)


class Parameter(FrozenModel):
    """How one top-level argument is serialized in an HTTP request."""

    wire_name: str
    location: Literal["path", "query", "querystring", "header", "cookie", "field", "body"]
    style: str | None = None
    """An OpenAPI style, or `tabDelimited`, `json` or `file`. None is the location's default."""
    explode: bool | None = None
    media_type: str | None = None
    """The `Content-Type` of this field's part in a multipart body."""
    fields: tuple[Parameter, ...] = ()
    """How each field is encoded, if this is a whole body that is sent as a form."""


class HttpEndpoint(FrozenModel):
    kind: Literal["http"] = "http"
    method: str
    url: str
    """Absolute, with `{wire_name}` for each path parameter."""
    parameters: dict[str, Parameter] = {}
    media_type: str | None = None
    omit_empty_body: bool = False
    """Send no body, and not `{}`, when no field is given."""
    accept: str | None = None
    """The `Accept` header to send. None where the source declares nothing."""
    response_media_types: tuple[str, ...] = ()
    """The media types declared for successful responses, JSON first."""
    response_headers: tuple[str, ...] = ()
    """The names of the headers declared for successful responses."""
    toolbench: tuple[str, str, str] | None = None
    """The category, tool and API that identify this endpoint to a ToolBench server."""
    rapidapi_host: str | None = None
    """The host that a ToolBench source's base URL replaces."""


class McpEndpoint(FrozenModel):
    kind: Literal["mcp"] = "mcp"
    operation: str
    url: str | None = None
    """None for a stdio server, whose command only the operator's config file holds."""


class DocumentsEndpoint(FrozenModel):
    kind: Literal["documents"] = "documents"
    operation: Literal["search", "entities"] = "search"
    index: str
    """The content hash that names the index's directory."""


class CalculatorEndpoint(FrozenModel):
    kind: Literal["calculator"] = "calculator"


type Endpoint = HttpEndpoint | McpEndpoint | DocumentsEndpoint | CalculatorEndpoint


class Policy(FrozenModel):
    """A source's timeout, rate limit, caching and quota settings."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    timeout_s: PositiveFloat = 30
    rate_per_s: PositiveFloat | None = Field(None, description="For each API, across all workers.")
    share_s: PositiveFloat | None = Field(
        None, description="How long read responses, including errors, are cached across tasks."
    )
    past_quota: bool = Field(
        False, description="Keep calling after the quota is used up, which may be billed."
    )


class Tool(FrozenModel):
    name: str
    description: str
    parameters: JsonObject
    """A JSON Schema for one flat object, with no references."""
    constraints: JsonObject | None = None
    """A JSON Schema for the rules between arguments. It is checked, but not shown to a model."""
    response: Any = None
    """The shape of a response, with type names as leaves: `{"items": [{"id": "integer"}]}`."""
    writes: bool = False

    source: str
    revision: str = ""
    """The content hash of the source as it was when this tool was read from it."""
    operation: str = ""
    """The operation's name in the source."""
    api: str
    """The upstream service within the source; the `{tool}` of `{operation}_for_{tool}`."""
    api_description: str = ""
    category: str = ""

    endpoint: Annotated[Endpoint, Field(discriminator="kind")]
    policy: Policy = Policy()
    pagination: Pagination | None = Field(None, exclude_if=lambda value: value is None)
    """What the source declares. Omitted when absent, so that it changes no revision."""


CALCULATOR = Tool(
    name="calculator",
    description="Works out arithmetic exactly, or solves an equation.",
    parameters={
        "type": "object",
        "properties": {"expression": {"type": "string", "description": "Such as 12 * (3 + 4)"}},
        "required": ["expression"],
    },
    source="",
    api="calculator",
    endpoint=CalculatorEndpoint(),
)
