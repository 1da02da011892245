"""Cuts a session into the pieces of an ImportSession stream, each within the server's limits on a request."""

from collections.abc import Iterable, Iterator

from turnkeep._transport import build
from turnkeep.v1.history_pb2 import ImportSessionRequest, Session
from turnkeep.v1.message_pb2 import Message

_PIECE_ITEMS = 1000
_PIECE_BYTES = 1 << 18  # Too few to hold more parts than a request may.
# Up to these a session goes in one piece, which is all that a version 1 server takes.
_REQUEST_BYTES = (32 << 20) - 16
_WHOLE_STATE_KEYS = 166_000
_FRAGMENT_BYTES = 4 << 20


def import_pieces(
    session: Session, messages: Iterable[Message], user_state: bool
) -> Iterator[ImportSessionRequest]:
    # Built up front: gRPC would hide an error from `messages` behind a cancelled call.
    pieces = _session_pieces(build(ImportSessionRequest, session=session, user_state=user_state))
    room = 0
    for message in messages:
        size = message.ByteSize()
        if size > room or len(pieces[-1].messages) == _PIECE_ITEMS:
            pieces.append(ImportSessionRequest())
            room = _PIECE_BYTES
        pieces[-1].messages.append(message)
        room -= size
    pieces.append(ImportSessionRequest(last=True))
    return (part for piece in pieces for part in _within_limit(piece))


def _session_pieces(first: ImportSessionRequest) -> list[ImportSessionRequest]:
    pieces, session = [first], first.session
    if len(session.state) <= _WHOLE_STATE_KEYS and first.ByteSize() <= _REQUEST_BYTES:
        return pieces
    room = 0
    for key, text in session.state.items():
        size = len(key.encode()) + len(text.encode())
        if size > room or len(pieces[-1].session.state) == _PIECE_ITEMS:
            pieces.append(ImportSessionRequest())
            room = _PIECE_BYTES
        pieces[-1].session.state[key] = text
        room -= size
    if session.HasField("summary"):
        pieces.append(ImportSessionRequest(session=Session(summary=session.summary)))
    session.ClearField("state")
    session.ClearField("summary")
    return pieces


def _within_limit(piece: ImportSessionRequest) -> Iterator[ImportSessionRequest]:
    if piece.ByteSize() <= _REQUEST_BYTES:
        yield piece
        return
    data = piece.SerializeToString()
    for start in range(0, len(data), _FRAGMENT_BYTES):
        yield ImportSessionRequest(session=Session(), fragment=data[start : start + _FRAGMENT_BYTES])
    yield ImportSessionRequest()
