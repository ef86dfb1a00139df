from tests.support.lab import served  # noqa: F401
