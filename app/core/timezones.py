"""The type of a time zone name in settings and requests."""

from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field


def _check_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f"{name!r} is not an IANA time zone, such as Europe/Oslo") from None
    return name


type TimezoneName = Annotated[str, Field(max_length=64), AfterValidator(_check_timezone)]
