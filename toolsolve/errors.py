"""Errors that the user can fix. The CLI prints each as one line, without a traceback."""


class CommandError(Exception):
    exit_code = 2


class UnreachableError(CommandError):
    """A server is unreachable or temporarily unavailable, so a retry may succeed."""

    exit_code = 3
