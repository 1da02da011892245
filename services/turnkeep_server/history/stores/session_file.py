"""One session as readable JSON."""

import json
from dataclasses import dataclass, field

from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.message import Message as Proto

from turnkeep.v1.history_pb2 import Session, Summary
from turnkeep.v1.message_pb2 import Message
from turnkeep_server.history.groups import is_pinned
from turnkeep_server.history.stores.interface import Record
from turnkeep_server.runtime.errors import format_too_new, store_damaged

FORMAT = 1


@dataclass
class SessionFile:
    tenant: str
    revision: str = ""
    head: Session = field(default_factory=Session)
    state: dict[str, str] = field(default_factory=dict)
    summary: bytes = b""
    records: list[Record] = field(default_factory=list)
    receipts: dict[str, str] = field(default_factory=dict)  # Oldest first.

    def encode(self) -> bytes:
        document = {
            "format": FORMAT,
            "tenant": self.tenant,
            "revision": self.revision,
            "session": _readable(self.head),
            "state": self.state,
            "summary": _readable(Summary.FromString(self.summary)) if self.summary else None,
            "messages": [_readable(Message.FromString(record.data)) for record in self.records],
            "receipts": self.receipts,
        }
        return json.dumps(document, ensure_ascii=False, indent=2).encode() + b"\n"

    @classmethod
    def decode(cls, data: bytes, name: str) -> "SessionFile":
        try:
            document = json.loads(data)
            if document["format"] > FORMAT:
                raise format_too_new(f"The file {name}", document["format"], FORMAT)
            messages = [ParseDict(each, Message()) for each in document["messages"]]
            sequences = [message.sequence for message in messages]
            head = ParseDict(document["session"], Session())
            if sequences != sorted(set(sequences)) or max(sequences, default=0) > head.last_sequence:
                raise ValueError
            head.message_count = len(messages)
            return cls(
                tenant=str(document["tenant"]),
                revision=str(document["revision"]),
                head=head,
                state=dict(Session(state=document["state"]).state),
                summary=ParseDict(document["summary"] or {}, Summary()).SerializeToString(),
                records=[
                    Record(each.sequence, each.SerializeToString(), is_pinned(each)) for each in messages
                ],
                receipts=dict(document["receipts"]),
            )
        except (ValueError, KeyError, TypeError, AttributeError, ParseError, RecursionError):
            raise store_damaged(f"The file {name}") from None


def _readable(message: Proto) -> dict[str, object]:
    return MessageToDict(message, preserving_proto_field_name=True)
