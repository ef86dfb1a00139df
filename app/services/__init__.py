"""Use cases that the HTTP, chat and MCP routes share. They raise no HTTP errors."""
