"""The clients of HistoryService."""

from collections.abc import Iterable

from turnkeep._clients.import_pieces import import_pieces
from turnkeep._transport import AsyncClient, Rpc, SyncClient
from turnkeep.v1 import history_pb2 as history
from turnkeep.v1.message_pb2 import Message


class _HistoryCalls:
    _service = "turnkeep.v1.HistoryService"
    _default_address = "127.0.0.1:50051"

    create_session = Rpc(history.CreateSessionRequest, history.CreateSessionResponse)
    append_messages = Rpc(history.AppendMessagesRequest, history.AppendMessagesResponse)
    get_window = Rpc(history.GetWindowRequest, history.GetWindowResponse)
    list_messages = Rpc(history.ListMessagesRequest, history.ListMessagesResponse)
    search_messages = Rpc(history.SearchMessagesRequest, history.SearchMessagesResponse)
    get_session = Rpc(history.GetSessionRequest, history.GetSessionResponse)
    update_session = Rpc(history.UpdateSessionRequest, history.UpdateSessionResponse)
    list_sessions = Rpc(history.ListSessionsRequest, history.ListSessionsResponse)
    delete_messages = Rpc(history.DeleteMessagesRequest, history.DeleteMessagesResponse)
    fork_session = Rpc(history.ForkSessionRequest, history.ForkSessionResponse)
    save_summary = Rpc(history.SaveSummaryRequest, history.SaveSummaryResponse)
    delete_session = Rpc(history.DeleteSessionRequest, history.DeleteSessionResponse)
    get_user_state = Rpc(history.GetUserStateRequest, history.GetUserStateResponse)
    update_user_state = Rpc(history.UpdateUserStateRequest, history.UpdateUserStateResponse)
    list_user_states = Rpc(history.ListUserStatesRequest, history.ListUserStatesResponse)
    delete_user_state = Rpc(history.DeleteUserStateRequest, history.DeleteUserStateResponse)
    delete_user = Rpc(history.DeleteUserRequest, history.DeleteUserResponse)


class HistoryClient(_HistoryCalls, SyncClient):
    """HistoryService, for any number of threads."""

    def import_session(
        self, *, session: history.Session, messages: Iterable[Message] = (), user_state: bool = False
    ) -> history.ImportSessionResponse:
        """Streams one whole session, or a user's state, which appears at once or not at all."""
        return self._call(
            "ImportSession", import_pieces(session, messages, user_state), history.ImportSessionResponse
        )


class AsyncHistoryClient(_HistoryCalls, AsyncClient):
    """HistoryService, for any number of tasks."""

    async def import_session(
        self, *, session: history.Session, messages: Iterable[Message] = (), user_state: bool = False
    ) -> history.ImportSessionResponse:
        """Streams one whole session, or a user's state, which appears at once or not at all."""
        pieces = import_pieces(session, messages, user_state)
        return await self._call("ImportSession", pieces, history.ImportSessionResponse)
