"""The model client, its dialects and their prompt templates."""
