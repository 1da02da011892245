"""Structured logs on standard error. No event carries a prompt, an answer or a secret."""

import logging
import sys
import traceback
from pathlib import Path

import structlog

log = structlog.get_logger()


class _LibraryLogs(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The template only: its arguments and exception can hold a URL's secret or a request.
        template = record.msg if record.args else ""
        log.warning("library.warning", logger=record.name, line=record.lineno, template=str(template))


def configure_logs(level: str, style: str) -> None:
    as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
            if as_text
            else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()])
    logging.captureWarnings(True)


def describe_fault(error: BaseException) -> dict[str, object]:
    """Log fields that place an unexpected exception. Its text is left out, since it can quote content."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "frames": [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames],
    }
