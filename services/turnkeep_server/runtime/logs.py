"""Structured logs on standard error. No event carries a prompt, an answer or a secret."""

import logging
import os
import sys
import threading
import time
import traceback
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import structlog

from turnkeep_server.runtime.log_queue import LogQueue

log = structlog.get_logger()

_URGENT_SECONDS = 0.25
_EXIT_SECONDS = 2


class _Output(threading.local):
    """Where structlog sends each line. While a thread is rendering, its line is kept for it."""

    rendered: list[str] | None = None

    def info(self, line: str) -> None:
        if self.rendered is None:
            _queue.add(f"{line}\n")
            # So that the line is there to be read once the caller hears of a failure.
            if not _queue.lagging:
                _queue.flush(_URGENT_SECONDS)
        else:
            self.rendered.append(f"{line}\n")

    debug = warning = error = info


def _render(level: str, event: str, fields: dict[str, object], timestamp: float | None = None) -> str:
    lines: list[str] = []
    _output.rendered = lines
    try:
        getattr(log, level)(event, timestamp=timestamp, **fields)
    finally:
        _output.rendered = None
    return "".join(lines)


_output = _Output()
_queue = LogQueue(lambda count: _render("error", "log.dropped", {"lines": count}))


def log_soon(event: str, fields: dict[str, object], level: str = "info") -> None:
    """Logs within moments. A write of its own would be a large part of a quick call's time."""
    _queue.add(partial(_render, level, event, fields, time.time()))


def flush_logs() -> None:
    _queue.flush(_EXIT_SECONDS)


def _stamp(_logger: object, _level: str, event: structlog.typing.EventDict) -> structlog.typing.EventDict:
    moment = datetime.fromtimestamp(event.pop("timestamp", None) or time.time(), UTC)
    event["timestamp"] = moment.isoformat().replace("+00:00", "Z")
    return event


class _LibraryLogs(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The template only: its arguments and exception can hold a URL's secret or a request.
        template = record.msg if record.args else ""
        log.warning("library.warning", logger=record.name, line=record.lineno, template=str(template))


def configure_logs(level: str, style: str) -> None:
    # If standard error was closed, its number may since have gone to a socket or a store.
    descriptor = sys.__stderr__.fileno() if sys.__stderr__ else os.open(os.devnull, os.O_WRONLY)
    as_text = style == "text" or (style == "auto" and os.isatty(descriptor))
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            _stamp,
            structlog.dev.ConsoleRenderer(colors=os.isatty(descriptor))
            if as_text
            else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _output,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()])
    logging.captureWarnings(True)
    threading.excepthook = _log_death
    _queue.start(descriptor)


def _log_death(death: threading.ExceptHookArgs) -> None:
    fault = describe_fault(death.exc_value) if death.exc_value else {}
    log.error("thread.died", thread=death.thread and death.thread.name, **fault)


def describe_fault(error: BaseException) -> dict[str, object]:
    """Log fields that place an unexpected exception. Its text is left out, since it can quote content."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "frames": [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames],
    }
