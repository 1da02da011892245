"""Structured logs on standard error. No event carries a prompt, an answer or a secret."""

import logging
import sys
import threading
import time
import traceback
from collections import deque
from datetime import UTC, datetime
from pathlib import Path

import structlog

log = structlog.get_logger()

_BATCH_SECONDS = 0.05


class _Batch(threading.local):
    """Standard error. While a thread collects, its lines wait here for one write."""

    lines: list[str] | None = None

    def info(self, line: str) -> None:
        if self.lines is None:
            sys.stderr.write(f"{line}\n")
        else:
            self.lines.append(f"{line}\n")

    debug = warning = error = info


_output = _Batch()
_deferred: deque[tuple[float, str, dict[str, object]]] = deque()
_flushing = threading.Lock()


def log_soon(event: str, fields: dict[str, object]) -> None:
    """Logs at `info` within moments. A write of its own would be a large part of a quick call's time."""
    _deferred.append((time.time(), event, fields))
    if len(_deferred) > 10_000:
        # Nobody is reading the log: wait for them, and do not grow.
        flush_logs()


def flush_logs() -> None:
    with _flushing:
        lines: list[str] = []
        _output.lines = lines
        try:
            for _ in range(len(_deferred)):
                timestamp, event, fields = _deferred.popleft()
                log.info(event, timestamp=timestamp, **fields)
        finally:
            _output.lines = None
        if lines:
            sys.stderr.write("".join(lines))


def _flush_for_ever() -> None:
    while True:
        time.sleep(_BATCH_SECONDS)
        flush_logs()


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
    as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            _stamp,
            structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
            if as_text
            else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _output,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()])
    logging.captureWarnings(True)
    threading.Thread(target=_flush_for_ever, name="logs", daemon=True).start()


def describe_fault(error: BaseException) -> dict[str, object]:
    """Log fields that place an unexpected exception. Its text is left out, since it can quote content."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "frames": [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames],
    }
