"""Errors in loading a source or selecting tools."""


class SourceError(ValueError):
    """A source, or one of its operations, cannot be loaded."""


class SourceUnreachableError(SourceError):
    """The source's server did not respond successfully. A retry may succeed."""


class UnknownToolsError(ValueError):
    """A requested source or tool does not exist, or is not allowed."""


# Raised while reading an external document that has an unexpected structure.
MALFORMED_INPUT_ERRORS = (ValueError, TypeError, AttributeError, LookupError, RecursionError)


def describe_error(error: Exception) -> str:
    if isinstance(error, SourceError):
        return str(error)
    return f"malformed definition ({type(error).__name__}: {str(error)[:200]})"
