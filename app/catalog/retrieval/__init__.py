"""Retrieval of the tools that are relevant to a query."""

from app.catalog.retrieval.retriever import Retriever

__all__ = ["Retriever"]
