"""The server's memory while it sends a whole session."""

import itertools
import random

from benchmarks.calls import messages
from benchmarks.findings import Findings
from benchmarks.history_stores import HISTORY_STORES, history_on
from benchmarks.rig import Rig
from tests.sidecar.parts import watching_memory

_MESSAGE_BYTES = (500, 1_000_000)
_MIB = 1 << 20


def measure(rig: Rig) -> Findings:
    size = 5000 * rig.plan.lengths[-1]
    found = Findings(
        "Whole-session window",
        f"One window with no limit, of a session of about {size / 1e6:g} MB, from a server that has just "
        "started. Its resident memory is read every 5 ms, and the highest growth is set against the reply.",
    )
    for store, each in itertools.product(HISTORY_STORES, _MESSAGE_BYTES):
        texts = (random.Random(number).randbytes(each // 2).hex() for number in range(max(size // each, 1)))
        with history_on(store, rig.plan.appendfsync) as service:
            stored = messages([("user", text) for text in texts])
            service.client.import_session(session={"session_id": "s"}, messages=stored)
            # So that memory which the import has freed cannot hide the window's.
            service.server.stop()
            history = service.server.start().history(timeout=60)
            history.get_window(session_id="s", max_messages=0)
            with watching_memory(service.server) as growth:
                window = history.get_window(session_id="s")
        if len(window.messages) != len(stored):
            raise RuntimeError(f"The window on {store} is not the whole session.")
        found.target(
            f"On {store}, messages of {each:,} bytes", max(growth) * _MIB / window.ByteSize(), "≤", 3
        )
    return found
