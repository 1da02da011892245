"""Whole sessions that appear at once: forks and imports."""

from collections.abc import Iterator
from dataclasses import dataclass

from google.protobuf.timestamp_pb2 import Timestamp

from turnkeep.v1 import history_pb2 as pb
from turnkeep.v1.errors_pb2 import ERROR_REASON_SESSION_EXISTS
from turnkeep.v1.message_pb2 import Message
from turnkeep_server.history import etags
from turnkeep_server.history.checks import MAX_BATCH, check_state, check_summary, check_title, session_key
from turnkeep_server.history.draft import Draft, not_found, record_of, whole_session
from turnkeep_server.history.stores.interface import (
    MAX_SEQUENCE,
    HistoryStore,
    Query,
    Record,
    SessionKey,
    Snapshot,
    Span,
)
from turnkeep_server.history.writer import Outcome
from turnkeep_server.runtime.call import Call, now_us, seconds_left
from turnkeep_server.runtime.checks import MIB, check_messages, check_time, milliseconds
from turnkeep_server.runtime.errors import CallError, invalid, over_limit

MAX_IMPORT_BYTES = 256 * MIB
MAX_IMPORT_MESSAGES = 1_000_000
_YEAR_2200 = 7_258_118_400  # Stores order and expire by microseconds, which must stay exact in a double.


def _exists(field: str) -> CallError:
    return CallError(
        ERROR_REASON_SESSION_EXISTS,
        f"A different session has this {field}. Choose another, or delete it.",
        field,
    )


def fork(store: HistoryStore, key: SessionKey, request: pb.ForkSessionRequest, draft: Draft) -> Outcome:
    through = (
        min(request.through_sequence, MAX_SEQUENCE) if request.HasField("through_sequence") else MAX_SEQUENCE
    )
    if draft.snapshot:
        raise _exists("new_session_id")
    snapshot = store.read(key, Query(messages=Span(before=through + 1), state=True, summary=True))
    if snapshot is None:
        raise not_found()
    source = whole_session(snapshot)
    etags.check_etag(request.etag, source.etag)
    draft.add_records(record_of(Message.FromString(data)) for data in snapshot.messages)
    draft.head.last_sequence = min(through, source.last_sequence)
    draft.head.title = source.title
    draft.change_state(source.state)
    draft.restart_ttl(source.ttl.ToMilliseconds())
    if source.HasField("summary") and source.summary.through_sequence <= through:
        draft.set_summary(source.summary)
    return {"message_count": len(snapshot.messages)}


@dataclass
class _Upload:
    key: SessionKey
    session: pb.Session
    records: list[Record]


def import_session(
    store: HistoryStore, call: Call, pieces: Iterator[pb.ImportSessionRequest]
) -> pb.ImportSessionResponse:
    upload = _receive(call, pieces)
    count = len(upload.records)
    draft = _draft_of(upload)
    if draft.head.HasField("expire_time") and draft.head.expire_time.ToMicroseconds() <= now_us():
        return pb.ImportSessionResponse(outcome=pb.IMPORT_OUTCOME_EXPIRED, message_count=count)
    while True:
        seconds_left(0)
        if stored := store.read(upload.key, Query(messages=Span(limit=count + 1), state=True, summary=True)):
            if not _is_identical(upload, stored):
                raise _exists("session_id")
            etag = pb.Session.FromString(stored.head).etag
            return pb.ImportSessionResponse(
                outcome=pb.IMPORT_OUTCOME_IDENTICAL, etag=etag, message_count=count
            )
        if store.commit(upload.key, draft.to_change(None)):
            etag = draft.head.etag
            return pb.ImportSessionResponse(
                outcome=pb.IMPORT_OUTCOME_IMPORTED, etag=etag, message_count=count
            )


def _receive(call: Call, pieces: Iterator[pb.ImportSessionRequest]) -> _Upload:
    upload = None
    size = 0
    for piece in pieces:
        if piece.HasField("session") != (upload is None):
            raise invalid("session", "must be in the first piece, and only there")
        if upload is None:
            upload = _Upload(session_key(call, piece.session, "session."), piece.session, [])
            _check_session(piece.session)
        size += piece.ByteSize()
        if size > MAX_IMPORT_BYTES or len(upload.records) + len(piece.messages) > MAX_IMPORT_MESSAGES:
            raise over_limit(
                "messages", f"{MAX_IMPORT_BYTES // MIB} MiB and {MAX_IMPORT_MESSAGES:,} in an import"
            )
        _add_messages(upload.records, piece)
        if piece.last:
            if next(pieces, None) is not None:
                raise invalid("last", "may be set only in the final piece")
            return upload
    raise invalid(
        "last", "must be set in the final piece; the stream ended without it, so nothing was imported"
    )


def _check_session(session: pb.Session) -> None:
    check_title("session.title", session.title)
    check_state("session.state", session.state)
    if session.HasField("summary"):
        check_summary("session.summary", session.summary)
    for name in ("create_time", "last_message_time", "expire_time"):
        time: Timestamp = getattr(session, name)
        if not (0 <= time.seconds < _YEAR_2200 and 0 <= time.nanos < 10**9):
            raise invalid(f"session.{name}", "must be a time in the years 1970 to 2199")
    if not 0 <= session.last_sequence <= MAX_SEQUENCE:
        raise invalid("session.last_sequence", "must be 0 to 2^53 - 1")


def _add_messages(records: list[Record], piece: pb.ImportSessionRequest) -> None:
    check_messages("messages", piece.messages, MAX_BATCH)
    for index, message in enumerate(piece.messages):
        previous = records[-1].sequence if records else 0
        message.sequence = message.sequence or previous + 1
        if not previous < message.sequence <= MAX_SEQUENCE:
            raise invalid(f"messages[{index}].sequence", "must be above the one before it, and below 2^53")
        if message.HasField("append_time"):
            check_time(f"messages[{index}].append_time", message.append_time)
        else:
            message.append_time.GetCurrentTime()
        records.append(record_of(message))


def _draft_of(upload: _Upload) -> Draft:
    session = upload.session
    draft = Draft(upload.key, None)
    draft.add_records(upload.records)
    draft.head.last_sequence = max(draft.head.last_sequence, session.last_sequence)
    draft.head.title = session.title
    draft.change_state(session.state)
    draft.restart_ttl(milliseconds("session.ttl", session.ttl, zero_allowed=True))
    if session.HasField("expire_time") and not draft.head.HasField("ttl"):
        raise invalid("session.expire_time", "needs session.ttl, by which appends will move it")
    if session.HasField("create_time"):
        draft.head.create_time.CopyFrom(session.create_time)
    if session.HasField("last_message_time"):
        draft.head.last_message_time.CopyFrom(session.last_message_time)
    if session.HasField("expire_time"):
        draft.head.expire_time.CopyFrom(session.expire_time)
    if session.HasField("summary"):
        if session.summary.through_sequence > draft.head.last_sequence:
            raise invalid("session.summary.through_sequence", "is past the session's last message")
        draft.set_summary(session.summary)
    return draft


def _is_identical(upload: _Upload, stored: Snapshot) -> bool:
    ours, theirs = upload.session, whole_session(stored)
    if theirs.summary.message.HasField("generation") and not ours.summary.message.HasField("generation"):
        theirs.summary.message.ClearField("generation")
    return (
        (ours.title, dict(ours.state), ours.summary) == (theirs.title, dict(theirs.state), theirs.summary)
        and len(upload.records) == len(stored.messages)
        and all(_is_same(a.data, b) for a, b in zip(upload.records, stored.messages, strict=True))
    )


def _is_same(uploaded: bytes, stored: bytes) -> bool:
    ours, theirs = Message.FromString(uploaded), Message.FromString(stored)
    for message in (ours, theirs):
        message.ClearField("sequence")
        message.ClearField("append_time")
    # An older exporter was not given it.
    if not ours.HasField("generation"):
        theirs.ClearField("generation")
    return ours == theirs
