"""Conversion of sources to tools, and their storage and retrieval."""
