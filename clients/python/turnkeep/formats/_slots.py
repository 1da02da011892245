"""For converters that move what they can into Turnkeep's slots, and carry the rest along.

Such a converter gives every message a hint under its format's name, if only `{}`. That is how it later
tells its own messages, which come back as they were, from those that it has to reshape.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from turnkeep._errors import InvalidInputError
from turnkeep.formats._shared import Json, dump_json, load_json, read_fields, write_fields
from turnkeep.v1.message_pb2 import Message, Opaque, Part

UNKNOWN_MEDIA_TYPE = "application/octet-stream"


@contextmanager
def converting(value: object, where: str) -> Iterator[None]:
    """Refuses what JSON or protobuf could not hold."""
    try:
        dump_json(value).encode()
        yield
    except InvalidInputError:
        raise
    except UnicodeError:
        raise InvalidInputError(f"{where} is not valid Unicode: it holds half of a surrogate pair.") from None
    except RecursionError:
        raise InvalidInputError(f"{where} is nested too deeply.") from None
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"{where} is not JSON: {error}.") from None


def take(fields: Json, key: str) -> str:
    """Removes and returns nonempty text. Any other value stays, to be carried along."""
    return fields.pop(key) if fields.get(key) and isinstance(fields[key], str) else ""


def present(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value}


class Slots:
    """One format's hints, provider fields and opaque parts."""

    def __init__(self, name: str, spelling: Collection[str] = ()) -> None:
        """`spelling` names the fields that say nothing to a model."""
        self.name = name
        self._spelling = spelling

    def part(self, rest: Json, hints: Json | None = None, **content: Any) -> Part:
        return Part(**content, **self._carry(rest, hints or {}))

    def message(self, rest: Json, hints: Json | None = None, **content: Any) -> Message:
        message = Message(**content, **self._carry(rest, hints or {}))
        message.format_hints.setdefault(self.name, "{}")
        return message

    def opaque(self, value: object) -> Part:
        return Part(opaque=Opaque(format=self.name, json=dump_json(value)))

    def _carry(self, rest: Json, hints: Json) -> Json:
        spelled = {
            key: value for key, value in rest.items() if key in self._spelling or value in (None, "", [], {})
        }
        content = {key: value for key, value in rest.items() if key not in spelled}
        return {
            "provider_fields": write_fields(self.name, content),
            "format_hints": write_fields(self.name, hints | present(fields=spelled)),
        }

    def wrote(self, message: Message) -> bool:
        return self.name in message.format_hints

    def hint(self, source: Message | Part, key: str) -> Any:
        return read_fields(source.format_hints, self.name).get(key)

    def restore(self, written: Json, source: Message | Part) -> Json:
        """Adds what was carried along, which never replaces what has a slot."""
        spelled = self.hint(source, "fields")
        rest = read_fields(source.provider_fields, self.name)
        return written | _without(
            rest | _without(spelled if isinstance(spelled, dict) else {}, rest), written
        )

    def unwrap(self, part: Part) -> Json | None:
        value = load_json(part.opaque.json) if part.opaque.format == self.name else None
        return value if isinstance(value, dict) else None

    def reshape(self, messages: Iterable[Message]) -> list[Message]:
        """Gives other formats' tool use the usual shape: one message of calls, then `tool` messages."""
        shaped: list[Message] = []
        for message in messages:
            for piece in [message] if self.wrote(message) else _split_results(message):
                last = shaped[-1] if shaped else piece
                if last is not piece and self._continues(last, piece):
                    parts = sorted([*last.parts, *piece.parts], key=lambda part: part.HasField("tool_call"))
                    shaped[-1] = _with_parts(last, last.role, parts)
                else:
                    shaped.append(piece)
        return shaped

    def _continues(self, last: Message, message: Message) -> bool:
        foreign = not (self.wrote(last) or self.wrote(message))
        return foreign and last.role == message.role == "assistant" and _holds(last, "tool_call")


def _without(fields: Json, keys: Mapping[str, Any]) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def _holds(message: Message, kind: str) -> bool:
    return any(part.WhichOneof("content") == kind for part in message.parts)


def _split_results(message: Message) -> list[Message]:
    if not _holds(message, "tool_result"):
        return [message]
    runs = groupby(message.parts, lambda part: part.HasField("tool_result"))
    return [_with_parts(message, "tool" if results else message.role, parts) for results, parts in runs]


def _with_parts(message: Message, role: str, parts: Iterable[Part]) -> Message:
    copy = Message()
    copy.CopyFrom(message)
    copy.role = role
    del copy.parts[:]
    copy.parts.extend(parts)
    return copy
