"""Types that the document readers and the index share."""

from collections.abc import Callable
from typing import NamedTuple

MAX_DOCUMENT_SIZE = 20_000_000

type ReportOmission = Callable[[str], object]
"""Receives a description of the part of a file that could not be read."""


class DocumentError(ValueError):
    """A document cannot be read or indexed."""


class Document(NamedTuple):
    title: str
    text: str
