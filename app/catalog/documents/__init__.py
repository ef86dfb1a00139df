"""Document sources: file readers, the passage index and the tools that query it."""

from app.catalog.documents.index import PassageIndex, build_index
from app.catalog.documents.reader import read_documents
from app.catalog.documents.tools import ENTITY_KINDS, build_document_tools
from app.catalog.documents.types import Document, DocumentError

__all__ = [
    "ENTITY_KINDS",
    "Document",
    "DocumentError",
    "PassageIndex",
    "build_document_tools",
    "build_index",
    "read_documents",
]
