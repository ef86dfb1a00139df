"""Process startup and shutdown for the gateway, the worker and the all-in-one server."""
