"""Background threads that outlive their own failures, and report them."""

import threading
from collections.abc import Callable

from prometheus_client import Counter

from turnkeep_server.runtime.errors import CallError, StartupError
from turnkeep_server.runtime.logs import describe_fault, log

_FAILURES = Counter("turnkeep_background_failures_total", "Failed rounds of background work.")
_SECONDS_AFTER_FAILURE = 1


def keep_running(name: str, step: Callable[[], object], stopping: threading.Event, pause: float = 0) -> None:
    """Calls `step` on a thread of its own, again and again until `stopping` is set.

    With no pause, the step must do its own waiting. Every failure is counted, and the first of a
    run of them is logged as `NAME.failed`.
    """

    def repeat() -> None:
        failing = False
        while not stopping.wait(max(pause, _SECONDS_AFTER_FAILURE) if failing else pause):
            try:
                step()
                failing = False
            except BaseException as error:  # A panic in a Rust extension is no `Exception`.
                if not stopping.is_set():
                    _FAILURES.inc()
                    if not failing:
                        log.error(f"{name}.failed", **describe_failure(error))
                failing = True

    threading.Thread(target=repeat, name=name, daemon=True).start()


def every_second(name: str, work: Callable[[], object], stopping: threading.Event) -> None:
    keep_running(name, work, stopping, pause=1)


def describe_failure(error: BaseException) -> dict[str, object]:
    """Log fields for any exception. Only Turnkeep's own are quoted."""
    return {"problem": str(error)} if isinstance(error, CallError | StartupError) else describe_fault(error)
