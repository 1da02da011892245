"""Writers that retry, and the check that nothing of theirs was lost, doubled or torn."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.messages import say
from tests.support.servers import wait_until
from turnkeep import UnavailableError


class Writers:
    """Threads that each append turns in order, and retry a turn on the next replica until it is acknowledged.

    A turn is a question, its answer and a state change. On leaving the block they finish the turns in hand.
    """

    def __init__(self, clients, sessions, turns=None, pause=0.0, reads=False):
        """`sessions` has a session id for each writer. Without `turns` they write until the block ends.

        With `reads`, each turn starts with a window, as a gateway's does.
        """
        self._clients = clients
        self._sessions = sessions
        self._turns = turns
        self._pause = pause
        self._reads = reads
        self._stopping = threading.Event()
        self._give_up = float("inf")
        self.acknowledged = [[] for _ in sessions]  # Each writer's first sequence numbers.
        self.failures = []
        self.replays = []  # Turns that had landed, though their first call failed.

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self._sessions))
        self._running = [self._pool.submit(self._write, writer) for writer in range(len(self._sessions))]
        return self

    def __exit__(self, error, *_):
        self._give_up = time.monotonic() + (0 if error else 180)
        if error or self._turns is None:
            self._stopping.set()
        self._pool.shutdown()
        if not error:
            self._raise_failures()

    def wait_for_progress(self, turns=2):
        """Returns once every writer has had this many more turns acknowledged."""
        goals = [len(own) + turns for own in self.acknowledged]

        def reached():
            self._raise_failures()
            return all(len(own) >= goal for own, goal in zip(self.acknowledged, goals, strict=True))

        wait_until(reached, timeout=90)

    def _raise_failures(self):
        for future in self._running:
            if future.done():
                future.result()

    def _write(self, writer):
        own = self.acknowledged[writer]
        while len(own) != self._turns and not self._stopping.wait(self._pause):
            own.append(self._append(writer, len(own)))

    def _append(self, writer, turn):
        attempt = writer
        while True:
            try:
                client = self._clients[attempt % len(self._clients)]
                if self._reads:
                    client.get_window(session_id=self._sessions[writer], max_messages=2)
                reply = client.append_messages(
                    session_id=self._sessions[writer],
                    messages=[say(f"q {writer} {turn}"), say(f"a {writer} {turn}", "assistant")],
                    set_state={str(writer): str(turn)},
                    request_id=f"{writer}-{turn}",
                )
                if reply.replayed:
                    self.replays.append((writer, turn))
                return reply.first_sequence
            except UnavailableError as error:
                self.failures.append(error)
                if time.monotonic() > self._give_up:
                    raise
                attempt += 1
                time.sleep(0.02)

    def assert_every_turn_landed_once(self, client=None):
        """Each session is exactly its acknowledged turns, whole, at the numbers that were acknowledged."""
        for session in set(self._sessions):
            writers = [writer for writer, own in enumerate(self._sessions) if own == session]
            expected = sorted(
                (first + offset, f"{kind} {writer} {turn}")
                for writer in writers
                for turn, first in enumerate(self.acknowledged[writer])
                for offset, kind in enumerate("qa")
            )
            window = (client or self._clients[0]).get_window(session_id=session)
            assert [(each.sequence, each.parts[0].text) for each in window.messages] == expected
            assert [sequence for sequence, _ in expected] == list(range(1, len(expected) + 1))
            assert dict(window.state) == {
                str(each): str(len(self.acknowledged[each]) - 1) for each in writers
            }
