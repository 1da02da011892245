"""Reads all that an export should hold, and goes on past what is damaged."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from turnkeep._clients import HistoryClient
from turnkeep._errors import InvalidInputError, NotFoundError, ServiceError
from turnkeep._transfer import snapshots
from turnkeep._transfer.conversation import Conversation, UserState
from turnkeep.v1.errors_pb2 import ERROR_REASON_STORE_DAMAGED


class Export:
    def __init__(self, history: HistoryClient, warn: Callable[[str], object]) -> None:
        self._history = history
        self._warn = warn
        self.counts = Counter(sessions=0, messages=0)
        self.damaged: list[str] = []

    def session_names(self, user_id: str | None) -> list[tuple[str, str]]:
        return snapshots.session_names(self._history, user_id, self._note_damage)

    def sessions(self, names: Iterable[tuple[str, str]], *, listed: bool) -> Iterator[Conversation]:
        """One that was only `listed`, and not named by the caller, may vanish meanwhile."""
        for user_id, session_id in names:
            try:
                conversation = snapshots.snapshot(self._history, user_id, session_id, self._note_oversize)
            except NotFoundError:
                if listed:
                    continue
                raise InvalidInputError(f"User {user_id!r} has no session {session_id!r}.") from None
            except ServiceError as error:
                self._skip_if_damaged(error, f"Session {session_id!r} of user {user_id!r}")
                continue
            self.counts.update(sessions=1, messages=len(conversation.messages))
            yield conversation

    def user_states(self, user_id: str | None) -> Iterator[UserState]:
        """That user's, or everyone's for None."""
        users = snapshots.users_with_state(self._history, self._note_damage) if user_id is None else [user_id]
        for user in filter(None, users):
            try:
                state = snapshots.user_state(self._history, user, self._note_oversize)
            except ServiceError as error:
                self._skip_if_damaged(error, f"The state of user {user!r}")
                continue
            if state:
                self.counts["user_states"] += 1
                yield state

    def _skip_if_damaged(self, error: ServiceError, what: str) -> None:
        if error.reason != ERROR_REASON_STORE_DAMAGED:
            raise error
        self._note_damage(f"{what}: {error}")

    def _note_damage(self, problem: str) -> None:
        if problem not in self.damaged:
            self.damaged.append(problem)
            self._warn(f"Left out: {problem}")

    def _note_oversize(self, conversation: Conversation, size: int, limit: int) -> None:
        session = conversation.session
        what = f"Session {session.session_id!r}" if session.session_id else "The state"
        self._warn(
            f"{what} of user {session.user_id!r} has {size:,} bytes, and the import limit is {limit:,}. "
            "To restore it, start the server with a higher --max-import-bytes."
        )
