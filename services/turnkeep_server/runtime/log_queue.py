"""Carries log lines to a file descriptor on one thread, so that a log which fails or blocks harms no call."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable

from prometheus_client import Counter

_DROPPED = Counter("turnkeep_log_lines_dropped_total", "Log lines that could not be written.")
_MAX_WAITING = 10_000
_BATCH_SECONDS = 0.05

Line = str | Callable[[], str]  # A function is called on the queue's thread, and may give nothing.


class LogQueue:
    """Not `logging.QueueListener`: that writes line by line, and cannot say when a line is out."""

    def __init__(self, describe_loss: Callable[[int], str]) -> None:
        self._describe_loss = describe_loss
        self._waiting: deque[Line | threading.Event] = deque()
        self._wake = threading.Event()
        self._lock = threading.Lock()
        self._unreported = 0
        self.lagging = False
        self._mid_line = False
        self._thread = threading.Thread(target=self._write_for_ever, name="logs", daemon=True)

    def start(self, descriptor: int) -> None:
        self._descriptor = descriptor
        if not self._thread.is_alive():
            self._thread.start()

    def add(self, line: Line) -> None:
        if len(self._waiting) < _MAX_WAITING:
            self._waiting.append(line)
        else:
            self._drop(1)

    def flush(self, seconds: float) -> None:
        """Waits for the lines so far. If that is in vain, the log is `lagging` until it has caught up."""
        self._waiting.append(written := threading.Event())
        self._wake.set()
        if not written.wait(seconds):
            self.lagging = True

    def _write_for_ever(self) -> None:
        while True:
            self._wake.wait(_BATCH_SECONDS)
            self._wake.clear()
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            text = "".join(self._render(each) for each in batch if not isinstance(each, threading.Event))
            if lost := self._write(text):
                self._drop(lost)
            elif text and (count := self._unreported) and not self._write(self._describe_loss(count)):
                with self._lock:
                    self._unreported -= count
            for each in batch:
                if isinstance(each, threading.Event):
                    each.set()
            if not self._waiting:
                self.lagging = False

    def _render(self, line: Line) -> str:
        try:
            return line if isinstance(line, str) else line()
        except Exception:
            self._drop(1)
            return ""

    def _write(self, text: str) -> int:
        """Returns how many lines were lost."""
        data = text.encode(errors="backslashreplace")
        # Ends a line that a full disk cut off, so that the next is not spoilt too.
        left = b"\n" + data if data and self._mid_line else data
        while left:
            try:
                # Not through `sys.stderr`, whose lock a blocked write would hold against the whole process.
                count = os.write(self._descriptor, left)
            except BlockingIOError:
                time.sleep(_BATCH_SECONDS)
            except OSError:
                return min(left.count(b"\n"), data.count(b"\n"))
            else:
                self._mid_line, left = not left.endswith(b"\n", 0, count), left[count:]
        return 0

    def _drop(self, count: int) -> None:
        _DROPPED.inc(count)
        with self._lock:
            self._unreported += count
