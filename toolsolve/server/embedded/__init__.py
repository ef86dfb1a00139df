"""Redis and a model server as child processes, for use without external services."""
