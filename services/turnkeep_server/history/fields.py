"""Leaves later fields out of released responses, since an older program may refuse what it does not know."""

from collections.abc import Iterable

from turnkeep.v1.history_pb2 import Session
from turnkeep.v1.message_pb2 import Message


def limit_messages(messages: Iterable[Message], fields_version: int) -> None:
    if fields_version < 2:
        for message in messages:
            message.ClearField("generation")


def limit_session(session: Session, fields_version: int) -> None:
    if fields_version < 2:
        for name in ("labels", "forked_from", "usage"):
            session.ClearField(name)
        if session.HasField("summary"):
            session.summary.message.ClearField("generation")
