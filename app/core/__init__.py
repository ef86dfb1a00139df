"""Shared types and utilities. Nothing here uses Redis."""
