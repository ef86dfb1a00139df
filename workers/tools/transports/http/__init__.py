"""The transport for HTTP APIs: request building, sending and response parsing."""
