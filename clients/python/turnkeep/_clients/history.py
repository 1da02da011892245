"""The clients of HistoryService."""

from collections.abc import Iterable, Iterator

from turnkeep._transport import AsyncClient, Rpc, SyncClient
from turnkeep.v1 import history_pb2 as history
from turnkeep.v1.message_pb2 import Message

_IMPORT_PIECE_MESSAGES = 1000
_IMPORT_PIECE_BYTES = 1 << 20


class _HistoryCalls:
    _service = "turnkeep.v1.HistoryService"
    _default_address = "127.0.0.1:50051"

    append_messages = Rpc(history.AppendMessagesRequest, history.AppendMessagesResponse)
    get_window = Rpc(history.GetWindowRequest, history.GetWindowResponse)
    list_messages = Rpc(history.ListMessagesRequest, history.ListMessagesResponse)
    get_session = Rpc(history.GetSessionRequest, history.GetSessionResponse)
    update_session = Rpc(history.UpdateSessionRequest, history.UpdateSessionResponse)
    list_sessions = Rpc(history.ListSessionsRequest, history.ListSessionsResponse)
    delete_messages = Rpc(history.DeleteMessagesRequest, history.DeleteMessagesResponse)
    fork_session = Rpc(history.ForkSessionRequest, history.ForkSessionResponse)
    save_summary = Rpc(history.SaveSummaryRequest, history.SaveSummaryResponse)
    delete_session = Rpc(history.DeleteSessionRequest, history.DeleteSessionResponse)
    delete_user = Rpc(history.DeleteUserRequest, history.DeleteUserResponse)


def _import_pieces(
    session: history.Session, messages: Iterable[Message]
) -> Iterator[history.ImportSessionRequest]:
    # Built up front: gRPC would hide an error from `messages` behind a cancelled call.
    pieces = [history.ImportSessionRequest(session=session)]
    room = 0
    for message in messages:
        size = message.ByteSize()
        if size > room or len(pieces[-1].messages) == _IMPORT_PIECE_MESSAGES:
            pieces.append(history.ImportSessionRequest())
            room = _IMPORT_PIECE_BYTES
        pieces[-1].messages.append(message)
        room -= size
    pieces[-1].last = True
    return iter(pieces)


class HistoryClient(_HistoryCalls, SyncClient):
    """HistoryService, for any number of threads."""

    def import_session(
        self, *, session: history.Session, messages: Iterable[Message] = ()
    ) -> history.ImportSessionResponse:
        """Streams one whole session, which appears at once or not at all."""
        return self._call("ImportSession", _import_pieces(session, messages), history.ImportSessionResponse)


class AsyncHistoryClient(_HistoryCalls, AsyncClient):
    """HistoryService, for any number of tasks."""

    async def import_session(
        self, *, session: history.Session, messages: Iterable[Message] = ()
    ) -> history.ImportSessionResponse:
        """Streams one whole session, which appears at once or not at all."""
        pieces = _import_pieces(session, messages)
        return await self._call("ImportSession", pieces, history.ImportSessionResponse)
