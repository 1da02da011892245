"""One call's arguments, sorted and checked before anything is read or paid for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, cast

from openai import NotGiven, Omit

from turnkeep._errors import InvalidInputError
from turnkeep._gateway.settings import CallSettings, checked
from turnkeep.formats._openai_read import as_dict, as_list, read
from turnkeep.formats._openai_write import Json
from turnkeep.v1.message_pb2 import Message

INSTRUCTION_ROLES = ("system", "developer")
TRANSPORT_ARGUMENTS = ("extra_headers", "extra_query", "timeout")


@dataclass(frozen=True)
class Messages:
    """The same messages, as the provider and as the services take them."""

    openai: list[Json]
    turnkeep: list[Message]

    @classmethod
    def from_openai(cls, messages: Any) -> "Messages":
        plain = [as_dict(each, index) for index, each in enumerate(as_list(messages))]
        return cls(plain, read(plain))

    def __add__(self, other: "Messages") -> "Messages":
        return Messages(self.openai + other.openai, self.turnkeep + other.turnkeep)


class Call:
    def __init__(self, defaults: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        own = {name: value for name, value in given.items() if name in CallSettings.__optional_keys__}
        self.settings: dict[str, Any] = {**defaults, **checked(own)}
        self.session_id: str | None = self.settings.get("session_id")
        self.user_id: str = self.settings.get("user_id") or ""
        self.tenant: str | None = self.settings.get("tenant")
        self.replace_from: int | None = self.settings.get("replace_from")
        for name in ("replace_from", "etag"):
            if self.session_id is None and self.settings.get(name) is not None:
                raise InvalidInputError(f"{name} needs a session_id.")

        # The cache key would use up an iterator before the SDK read it.
        self.arguments: dict[str, Any] = {
            name: list(value) if isinstance(value, Iterator) else value
            for name, value in given.items()
            if name not in own
        }
        messages = Messages.from_openai(self._take_messages())
        count = len(list(takewhile(lambda message: message.role in INSTRUCTION_ROLES, messages.turnkeep)))
        self.instructions = Messages(messages.openai[:count], messages.turnkeep[:count])
        self.new = Messages(messages.openai[count:], messages.turnkeep[count:])

    def _take_messages(self) -> object:
        if not {"model", "messages"} <= self.arguments.keys():
            raise TypeError("A call needs the arguments 'model' and 'messages'.")
        messages = self.arguments.pop("messages")
        if "messages" in self._extra_body:
            self.arguments["extra_body"] = dict(self._extra_body)
            return self.arguments["extra_body"].pop("messages")
        return messages

    @property
    def _extra_body(self) -> Mapping[str, Any]:
        return cast(Mapping[str, Any], self.arguments.get("extra_body") or {})

    @property
    def body(self) -> Json:
        """What the SDK will send besides the messages: `extra_body` overrides the other arguments."""
        skipped = (*TRANSPORT_ARGUMENTS, "extra_body")
        named = {name: value for name, value in self.arguments.items() if name not in skipped}
        return given_only(named | dict(self._extra_body))

    @property
    def streams(self) -> bool:
        return bool(self.arguments.get("stream"))


def given_only(values: Mapping[str, Any]) -> Json:
    return {name: value for name, value in values.items() if not isinstance(value, Omit | NotGiven)}
