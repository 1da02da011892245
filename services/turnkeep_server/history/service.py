"""HistoryService's handlers. history.proto states what each promises."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from google.protobuf.descriptor import ServiceDescriptor

from turnkeep.v1 import history_pb2 as pb
from turnkeep.v1.errors_pb2 import ERROR_REASON_SUMMARY_STALE
from turnkeep_server.history import copying, etags, fields, listing
from turnkeep_server.history.checks import (
    MAX_BATCH,
    check_session_changes,
    check_summary,
    check_window,
    session_key,
)
from turnkeep_server.history.draft import Draft, not_found, whole_session
from turnkeep_server.history.stores import open_store
from turnkeep_server.history.stores.interface import MAX_SEQUENCE, Query
from turnkeep_server.history.window import build_window
from turnkeep_server.history.writer import Outcome, Writer, attempt_of
from turnkeep_server.runtime.call import Call
from turnkeep_server.runtime.checks import check_at_least, check_count, check_identifier, check_messages
from turnkeep_server.runtime.errors import CallError, invalid
from turnkeep_server.runtime.settings import Settings

_HEAD_ONLY = Query()


def _deleting(first: int, last: int) -> Query:
    return Query(sequences=(min(first, MAX_SEQUENCE + 1), min(last, MAX_SEQUENCE)), summary=True)


class HistoryService:
    DESCRIPTOR: ClassVar[ServiceDescriptor] = pb.DESCRIPTOR.services_by_name["HistoryService"]
    READS: ClassVar = frozenset({"GetWindow", "ListMessages", "GetSession", "ListSessions"})

    def __init__(self, settings: Settings) -> None:
        self._store = open_store(settings.store_of("history").text, settings.store_options())
        self._writer = Writer(self._store)

    def ping(self) -> None:
        self._store.ping()

    def sweep(self) -> None:
        self._store.sweep()

    def close(self) -> None:
        self._store.close()

    def AppendMessages(self, call: Call, request: pb.AppendMessagesRequest) -> pb.AppendMessagesResponse:
        key = session_key(call, request)
        check_messages("messages", request.messages, MAX_BATCH)
        ttl_ms = check_session_changes(request)
        query = _HEAD_ONLY
        if request.HasField("replace_from_sequence"):
            check_at_least("replace_from_sequence", request.replace_from_sequence, 1)
            query = _deleting(request.replace_from_sequence, MAX_SEQUENCE)
        elif not (request.messages or request.set_state or request.remove_state):
            raise invalid("messages", "is empty: send a message, a state change or replace_from_sequence")

        def decide(draft: Draft) -> Outcome:
            etags.check_etag(request.etag, draft.read_etag)
            draft.remove_messages(draft.snapshot.sequences if draft.snapshot else ())
            draft.append_messages(request.messages)
            draft.change_state(request.set_state, request.remove_state)
            draft.restart_ttl(ttl_ms)
            if request.HasField("title"):
                draft.head.title = request.title
            if not request.messages:
                return {}
            return {"first_sequence": request.messages[0].sequence, "last_sequence": draft.head.last_sequence}

        return pb.AppendMessagesResponse(**self._writer.write(key, attempt_of(request), query, decide))

    def GetWindow(self, call: Call, request: pb.GetWindowRequest) -> pb.GetWindowResponse:
        key = session_key(call, request)
        check_window(request)
        window = build_window(partial(self._store.read, key), request)
        fields.limit_messages(window.messages, request.fields_version)
        return window

    def ListMessages(self, call: Call, request: pb.ListMessagesRequest) -> pb.ListMessagesResponse:
        page = listing.list_messages(self._store, session_key(call, request), request)
        fields.limit_messages(page.messages, request.fields_version)
        return page

    def GetSession(self, call: Call, request: pb.GetSessionRequest) -> pb.GetSessionResponse:
        snapshot = self._store.read(session_key(call, request), Query(state=True, summary=True))
        if snapshot is None:
            raise not_found()
        session = whole_session(snapshot)
        fields.limit_session(session, request.fields_version)
        return pb.GetSessionResponse(session=session)

    def UpdateSession(self, call: Call, request: pb.UpdateSessionRequest) -> pb.UpdateSessionResponse:
        key = session_key(call, request)
        ttl_ms = check_session_changes(request)

        def decide(draft: Draft) -> Outcome:
            draft.existing()
            etags.check_etag(request.etag, draft.read_etag)
            draft.change_state(request.set_state, request.remove_state)
            if ttl_ms is not None:
                draft.restart_ttl(ttl_ms)
            if request.HasField("title"):
                draft.head.title = request.title
            return {}

        return pb.UpdateSessionResponse(**self._writer.write(key, attempt_of(request), _HEAD_ONLY, decide))

    def ListSessions(self, call: Call, request: pb.ListSessionsRequest) -> pb.ListSessionsResponse:
        return listing.list_sessions(self._store, call.tenant, request)

    def DeleteMessages(self, call: Call, request: pb.DeleteMessagesRequest) -> pb.DeleteMessagesResponse:
        key = session_key(call, request)
        check_count("sequences", request.sequences, MAX_BATCH)
        chosen = set(request.sequences)
        if not chosen:
            raise invalid("sequences", "is required: name the messages to delete")
        check_at_least("sequences", min(chosen), 1)

        def decide(draft: Draft) -> Outcome:
            found = [sequence for sequence in draft.existing().sequences if sequence in chosen]
            etags.check_etag(request.etag, draft.read_etag)
            draft.remove_messages(found)
            return {"deleted_count": len(found)}

        query = _deleting(min(chosen), max(chosen))
        return pb.DeleteMessagesResponse(**self._writer.write(key, attempt_of(request), query, decide))

    def ForkSession(self, call: Call, request: pb.ForkSessionRequest) -> pb.ForkSessionResponse:
        source = session_key(call, request)
        check_identifier("new_session_id", request.new_session_id, required=True)
        check_at_least("through_sequence", request.through_sequence, 0)
        copy = source._replace(session_id=request.new_session_id)
        decide = partial(copying.fork, self._store, source, request)
        return pb.ForkSessionResponse(**self._writer.write(copy, attempt_of(request), _HEAD_ONLY, decide))

    def SaveSummary(self, call: Call, request: pb.SaveSummaryRequest) -> pb.SaveSummaryResponse:
        key = session_key(call, request)
        check_summary("summary", request.summary)
        check_identifier("source_etag", request.source_etag, required=True)

        def decide(draft: Draft) -> Outcome:
            draft.existing()
            etags.check_etag(request.etag, draft.read_etag)
            if etags.era(request.source_etag) != etags.era(draft.read_etag):
                raise CallError(
                    ERROR_REASON_SUMMARY_STALE,
                    "Messages were deleted since source_etag was read. Read and summarise again.",
                    "source_etag",
                )
            if request.summary.through_sequence > draft.head.last_sequence:
                raise invalid("summary.through_sequence", "is past the session's last message")
            draft.set_summary(request.summary)
            return {}

        return pb.SaveSummaryResponse(**self._writer.write(key, attempt_of(request), _HEAD_ONLY, decide))

    def ImportSession(
        self, call: Call, pieces: Iterator[pb.ImportSessionRequest]
    ) -> pb.ImportSessionResponse:
        return copying.import_session(self._store, call, pieces)

    def DeleteSession(self, call: Call, request: pb.DeleteSessionRequest) -> pb.DeleteSessionResponse:
        key = session_key(call, request)
        return pb.DeleteSessionResponse(deleted=self._writer.delete(key, attempt_of(request), request.etag))

    def DeleteUser(self, call: Call, request: pb.DeleteUserRequest) -> pb.DeleteUserResponse:
        check_identifier("user_id", request.user_id, required=True)
        return pb.DeleteUserResponse(deleted_count=self._store.delete_user(call.tenant, request.user_id))
