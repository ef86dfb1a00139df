"""Readers that convert each API description format to tools."""
