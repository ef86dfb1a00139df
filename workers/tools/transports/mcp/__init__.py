"""The transport for MCP servers."""
