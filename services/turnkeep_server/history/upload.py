"""Reads and checks the stream of an import, holding one piece of it at a time."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp

from turnkeep.v1.history_pb2 import ImportSessionRequest, Session, Summary
from turnkeep.v1.message_pb2 import Message
from turnkeep_server.history.checks import (
    MAX_BATCH,
    check_labels,
    check_state,
    check_summary,
    check_title,
    session_key,
    user_state_key,
)
from turnkeep_server.history.stores.interface import MAX_SEQUENCE
from turnkeep_server.runtime.call import Call
from turnkeep_server.runtime.checks import (
    MAX_REQUEST_BYTES,
    MIB,
    check_identifier,
    check_messages,
    check_time,
    milliseconds,
)
from turnkeep_server.runtime.errors import invalid, over_limit
from turnkeep_server.runtime.serving.wire import parse_request

_YEAR_2200 = 7_258_118_400  # Stores order and expire by microseconds, which must stay exact in a double.
# A message that filled a request has since gained its number and time.
_MAX_JOINED_BYTES = MAX_REQUEST_BYTES + MIB


class Content(NamedTuple):
    messages: Sequence[Message]
    state: Mapping[str, str]


class Upload:
    """`summary`, `message_count` and `last_sequence` are final once `contents` has been read to its end."""

    def __init__(self, call: Call, pieces: Iterator[ImportSessionRequest], max_bytes: int) -> None:
        pieces = _joined(pieces)
        if (first := next(pieces, None)) is None:
            raise _unfinished()
        if not first.HasField("session"):
            raise _misplaced_session()
        self.session = first.session
        self.is_user_state = first.user_state
        if first.user_state:
            self.key = user_state_key(call, self.session.user_id, "session.user_id")
            if _fields_of(self.session) - {"user_id", "state"}:
                raise invalid("session", "may hold only user_id and state when user_state is set")
        else:
            self.key = session_key(call, self.session, "session.")
        _check_session(self.session)
        self.summary: Summary | None = None
        self.message_count = 0
        self.last_sequence = 0
        self._max_bytes = max_bytes
        self.contents = self._read(chain([first], pieces))

    def _read(self, pieces: Iterator[ImportSessionRequest]) -> Iterator[Content]:
        size = 0
        for index, piece in enumerate(pieces):
            continues = {"state", "summary"} >= _fields_of(piece.session) > set()
            if index and piece.HasField("session") and not continues:
                raise _misplaced_session()
            if self.is_user_state and (piece.messages or piece.session.HasField("summary")):
                raise invalid("messages", "and a summary cannot be part of a user's state")
            size += piece.session.ByteSize() + sum(message.ByteSize() for message in piece.messages)
            if size > self._max_bytes:
                limit = f"{self._max_bytes:,} bytes in an import, which the server's --max-import-bytes sets"
                raise over_limit("session", limit)
            check_state("session.state", piece.session.state)
            if piece.session.HasField("summary"):
                check_summary("session.summary", piece.session.summary)
                self.summary = piece.session.summary
            self._number(piece.messages)
            yield Content(piece.messages, piece.session.state)
            if piece.last:
                if next(pieces, None) is not None:
                    raise invalid("last", "may be set only in the final piece")
                self.last_sequence = max(self.last_sequence, self.session.last_sequence)
                if self.summary and self.summary.through_sequence > self.last_sequence:
                    raise invalid("session.summary.through_sequence", "is past the session's last message")
                return
        raise _unfinished()

    def _number(self, messages: Sequence[Message]) -> None:
        check_messages("messages", messages, MAX_BATCH)
        for index, message in enumerate(messages):
            message.sequence = message.sequence or self.last_sequence + 1
            if not self.last_sequence < message.sequence <= MAX_SEQUENCE:
                raise invalid(
                    f"messages[{index}].sequence", "must be above the one before it, and below 2^53"
                )
            if message.HasField("append_time"):
                check_time(f"messages[{index}].append_time", message.append_time)
            else:
                message.append_time.GetCurrentTime()
            self.last_sequence = message.sequence
        self.message_count += len(messages)


def _fields_of(session: Session) -> set[str]:
    return {field.name for field, _ in session.ListFields()}


def _misplaced_session() -> Exception:
    return invalid("session", "must be in the first piece, and only there but for more state or the summary")


def _unfinished() -> Exception:
    return invalid(
        "last", "must be set in the final piece; the stream ended without it, so nothing was imported"
    )


def _joined(pieces: Iterator[ImportSessionRequest]) -> Iterator[ImportSessionRequest]:
    fragments = bytearray()
    for piece in pieces:
        if piece.fragment:
            if piece.messages or piece.last or piece.session.ByteSize():
                raise invalid("fragment", "must come with an empty session and nothing else")
            fragments += piece.fragment
            if len(fragments) > _MAX_JOINED_BYTES:
                raise over_limit("fragment", f"{_MAX_JOINED_BYTES // MIB} MiB together")
            continue
        if fragments:
            whole = parse_request(ImportSessionRequest, bytes(fragments))
            assert isinstance(whole, ImportSessionRequest)
            if whole.fragment:
                raise invalid("fragment", "may not hold another fragment")
            fragments.clear()
            yield whole
        yield piece


def _check_session(session: Session) -> None:
    check_title("session.title", session.title)
    check_labels("session.labels", session.labels)
    if session.HasField("forked_from"):
        check_identifier("session.forked_from.session_id", session.forked_from.session_id, required=True)
        if not 0 <= session.forked_from.through_sequence <= MAX_SEQUENCE:
            raise invalid("session.forked_from.through_sequence", "must be 0 to 2^53 - 1")
    for name in ("create_time", "last_message_time", "expire_time"):
        time: Timestamp = getattr(session, name)
        if not (0 <= time.seconds < _YEAR_2200 and 0 <= time.nanos < 10**9):
            raise invalid(f"session.{name}", "must be a time in the years 1970 to 2199")
    if not 0 <= session.last_sequence <= MAX_SEQUENCE:
        raise invalid("session.last_sequence", "must be 0 to 2^53 - 1")
    ttl_ms = milliseconds("session.ttl", session.ttl, zero_allowed=True)
    if session.HasField("expire_time") and not ttl_ms:
        raise invalid("session.expire_time", "needs session.ttl, by which appends will move it")
