"""A session with its messages, and the JSON text in which files hold it."""

import json
import re
from typing import NamedTuple

from turnkeep.v1.history_pb2 import Session
from turnkeep.v1.message_pb2 import Message

# What JSON allows unescaped, but a terminal acts on, a line reader splits at or UTF-8 cannot hold.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Conversation(NamedTuple):
    session: Session
    messages: list[Message]
    place: str = ""
    """Where it stands in a file that may hold several."""

    def encoded_bytes(self) -> int:
        return self.session.ByteSize() + sum(message.ByteSize() for message in self.messages)


class UserState(Conversation):
    """A user's own state, which travels as a session with no id and no messages."""


def json_line(value: object, *, indent: int | None = None, sort_keys: bool = False) -> bytes:
    text = json.dumps(value, ensure_ascii=False, indent=indent, sort_keys=sort_keys)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode() + b"\n"
