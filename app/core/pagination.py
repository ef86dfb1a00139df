"""How a source declares its pagination, and what a result event records about one page."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

HEADER_PREFIX = "header:"
POSITION_SCHEMES = ("page", "offset", "cursor", "last_id")

type FieldPath = Annotated[str, Field(min_length=1, max_length=200)]


class Pagination(BaseModel):
    """How one tool's list is paged. Whatever is omitted is detected.

    A path joins keys with dots, such as `meta.next`. `header:X-Next` names a response header.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    scheme: Literal["page", "offset", "cursor", "last_id", "next_url", "none"] | None = None
    parameter: FieldPath | None = Field(
        None, description="The argument that takes the page number, offset, cursor or last id."
    )
    start: int | None = Field(None, ge=0, le=1, description="The first page number or offset.")
    size_parameter: FieldPath | None = Field(None, description="The argument for the page size.")
    max_size: int | None = Field(None, ge=1, le=100_000, description="The page size to request.")
    rows: FieldPath | None = Field(None, description="The path of the list in a response.")
    id: FieldPath | None = Field(None, description="The path of the identifier in a row.")
    next: FieldPath | None = Field(None, description="The path of the next cursor or URL.")
    total: FieldPath | None = Field(None, description="The path of the row count of all pages.")
    has_more: FieldPath | None = Field(None, description="The path of the flag for a next page.")

    @model_validator(mode="after")
    def _check_parameter(self) -> Self:
        if (self.parameter is not None) != (self.scheme in POSITION_SCHEMES):
            schemes = ", ".join(POSITION_SCHEMES)
            raise ValueError(f"give parameter if, and only if, scheme is one of {schemes}")
        return self


class PageInfo(BaseModel):
    """What a response says about the list of which it is one page."""

    rows_path: list[str] = Field([], description="The keys that lead to the rows in the value.")
    row_count: int = Field(description="The rows in this page.")
    total: int | None = Field(None, description="The rows in all pages, if the API says.")
    has_more: bool | None = Field(None, description="Whether a later page exists, if known.")
    headers: dict[str, str] = Field({}, description="The pagination headers, redacted.")

    @property
    def may_have_more(self) -> bool:
        """Whether a later page exists or, where the API does not say, the page looks full."""
        return is_common_page_size(self.row_count) if self.has_more is None else self.has_more

    @property
    def is_partial(self) -> bool:
        return self.may_have_more or self.row_count < (self.total or 0)

    def describe_list(self) -> dict[str, int | str]:
        """Return what a prompt says about the list."""
        has_more = "unknown" if self.has_more is None else self.has_more
        total = {} if self.total is None else {"total": self.total}
        return {"rows_in_page": self.row_count, **total, "has_more": has_more}


def is_common_page_size(row_count: int) -> bool:
    return row_count >= 10 and row_count % 5 == 0
