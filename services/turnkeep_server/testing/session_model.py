"""One session in plain lists and dicts, and the changes that lead a store to the same state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from secrets import token_hex

from turnkeep.v1.history_pb2 import Session, Summary
from turnkeep.v1.message_pb2 import Message, Part
from turnkeep_server.stores import Change, HistoryStore, Query, Record, SessionKey, Snapshot


def summary_saying(text: str) -> bytes:
    return Summary(
        message=Message(role="user", parts=[Part(text=text)]), through_sequence=1
    ).SerializeToString()


@dataclass
class SessionModel:
    """Heads, messages and summaries are real, since a store may decode them."""

    key: SessionKey
    last_message_us: int = 1
    expire_us: int | None = None
    last_sequence: int = 0
    revision: str | None = None
    head: bytes = b""
    records: list[Record] = field(default_factory=list)
    state: dict[str, str] = field(default_factory=dict)
    summary: bytes = b""
    receipts: dict[str, str] = field(default_factory=dict)

    def change(
        self,
        texts: Sequence[str] = (),
        *,
        remove: Sequence[int] = (),
        set_state: Mapping[str, str] | None = None,
        remove_state: Sequence[str] = (),
        summary: bytes | None = None,
        receipt: tuple[str, str] | None = None,
        staged: bool = False,
    ) -> Change:
        """A text that starts with `!` is pinned."""
        added = [_record(sequence, text) for sequence, text in enumerate(texts, self.last_sequence + 1)]
        head = Session(user_id=self.key.user_id, session_id=self.key.session_id, etag=token_hex(4))
        head.message_count = len(self.records) - len(remove) + len(added)
        head.last_sequence = self.last_sequence + len(added)
        head.last_message_time.FromMicroseconds(self.last_message_us)
        if self.expire_us is not None:
            head.expire_time.FromMicroseconds(self.expire_us)
        return Change(
            expected_revision=self.revision,
            revision=token_hex(12),
            head=head.SerializeToString(),
            last_message_us=self.last_message_us,
            expire_us=self.expire_us,
            remove=remove,
            add=added,
            set_state=set_state or {},
            remove_state=remove_state,
            summary=summary,
            receipt=receipt,
            staged=staged,
        )

    def commit(self, store: HistoryStore, change: Change) -> "SessionModel":
        if not store.commit(self.key, change):
            raise AssertionError("The store refused a change whose preconditions hold.")
        self.revision, self.head = change.revision, change.head
        self.last_sequence += len(change.add)
        removed = set(change.remove)
        self.records = [*(each for each in self.records if each.sequence not in removed), *change.add]
        self.state = {key: text for key, text in self.state.items() if key not in change.remove_state}
        self.state |= change.set_state
        self.summary = self.summary if change.summary is None else change.summary
        self.receipts |= [change.receipt] if change.receipt else []
        return self

    def answer(self, query: Query) -> Snapshot:
        snapshot = Snapshot(self.revision or "", self.head)
        if span := query.messages:
            inside = [each.data for each in self.records if span.after < each.sequence < span.before]
            size = 0
            for data in (inside[::-1] if span.newest_first else inside)[: span.limit]:
                if span.max_bytes is None or size < span.max_bytes:
                    snapshot.messages.append(data)
                size += len(data)
            snapshot.more = len(snapshot.messages) < len(inside)
        first, last = query.sequences or (0, 0)
        snapshot.sequences = [each.sequence for each in self.records if first <= each.sequence <= last]
        snapshot.pinned = [each.data for each in self.records if each.pinned and query.pinned]
        snapshot.state = self.state if query.state else {}
        snapshot.summary = self.summary if query.summary else b""
        snapshot.receipt = self.receipts.get(query.receipt or "")
        return snapshot


def _record(sequence: int, text: str) -> Record:
    pinned = text.startswith("!")
    message = Message(role="system" if pinned else "user", parts=[Part(text=text)], sequence=sequence)
    return Record(sequence, message.SerializeToString(), pinned)
