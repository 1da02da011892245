"""Agent Framework's message objects to Turnkeep's messages and back."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import agent_framework
from agent_framework.exceptions import AgentFrameworkException

from turnkeep.formats._agent_framework import SLOTS, read, write_part
from turnkeep.formats._shared import ROLES, Json
from turnkeep.formats._slots import present
from turnkeep.v1.message_pb2 import Message, Part

_UNREADABLE = (AgentFrameworkException, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def to_turnkeep(messages: Sequence[agent_framework.Message]) -> list[Message]:
    return read([message.to_dict() for message in messages])


def from_turnkeep(messages: Iterable[Message]) -> list[agent_framework.Message]:
    converted = []
    for message in SLOTS.reshape(messages):
        own = SLOTS.wrote(message)
        # The framework would send others' reasoning as if it had been said, or fail to decode it.
        parts = [part for part in message.parts if own or not part.HasField("reasoning")]
        contents = [content for part in parts for content in _content(part)]
        if not contents and (message.parts or not own):
            continue
        named = present(author_name=message.author_name, message_id=message.id)
        fields: Json = {
            "role": message.role if own or message.role in ROLES else "user",
            "contents": contents,
        } | named
        try:
            converted.append(agent_framework.Message(**SLOTS.restore(fields, message)))
        except _UNREADABLE:
            converted.append(agent_framework.Message(**fields))
    return converted


def _content(part: Part) -> Iterator[agent_framework.Content]:
    """At most one. If the framework refuses what was carried along, the part goes on without it."""
    for carried in (True, False):
        with suppress(*_UNREADABLE):
            if fields := write_part(part if carried else _bare(part)):
                yield agent_framework.Content.from_dict(fields)
            return


def _bare(part: Part) -> Part:
    bare = Part()
    bare.CopyFrom(part)
    for each in (bare, *bare.tool_result.parts):
        each.ClearField("provider_fields")
        each.ClearField("format_hints")
        if each.HasField("opaque"):
            each.ClearField("opaque")
    return bare
