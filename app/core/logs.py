"""Structured logging to standard error, for both structlog and the standard library."""

import logging
import re

import structlog

from app.core.redaction import REDACTED

URL_PATH = re.compile(r"""(https?://)(?:[^\s/@]*@)?([^\s/?'"]+)[/?][^\s'"]+""")


def configure_logging(level: str, json: bool = True) -> None:
    shared_processors: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso" if json else "%H:%M:%S", utc=json),
        structlog.processors.format_exc_info,
    ]
    renderer = (
        structlog.processors.JSONRenderer()
        if json
        else structlog.dev.ConsoleRenderer(
            colors=False, exception_formatter=structlog.dev.plain_traceback
        )
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=renderer, foreign_pre_chain=[*shared_processors, _redact_url_paths]
        )
    )
    # Below WARNING, libraries log URLs, which may contain API keys.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    structlog.configure(
        processors=[*shared_processors, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(handler.stream),
        cache_logger_on_first_use=True,
    )


def _redact_url_paths(
    _logger: object, _level: str, event: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    """Reduce each URL in a library's record to its origin, since the rest may hold a secret."""
    for field in event.keys() & {"event", "exception"}:
        event[field] = URL_PATH.sub(rf"\1\2/{REDACTED}", str(event[field]))
    return event
