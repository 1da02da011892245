"""Finds the files to import, and reads the conversations in each."""

import itertools
import json
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from turnkeep._errors import InvalidInputError
from turnkeep._text_files import json_lines, located, parse_json, read_lines
from turnkeep._transfer import backup, names
from turnkeep._transfer.conversation import Conversation
from turnkeep._transport import build
from turnkeep.formats import dotnet, openai
from turnkeep.formats._shared import ROLES
from turnkeep.v1.history_pb2 import Session

_LINE_SUFFIXES = (".jsonl", ".ndjson")


class Format(StrEnum):
    TURNKEEP = "turnkeep"
    OPENAI = "openai"
    DOTNET = "dotnet"


class Source(NamedTuple):
    """A file, and the names that its path gives to conversations that have none."""

    path: Path
    session_id: str
    user_id: str = ""


def find(path: Path) -> list[Source]:
    if not path.is_dir():
        return [Source(path, names.from_name(path.stem))]
    if found := list(_walk(path, "", "")):
        return found
    raise InvalidInputError(f"{path}: The folder holds no .json or .jsonl file.")


def _walk(folder: Path, prefix: str, user_id: str) -> Iterator[Source]:
    if (owner := names.from_user_folder(folder.name)) is not None:
        prefix, user_id = "", owner
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            if not path.is_symlink():
                yield from _walk(path, f"{prefix}{path.name}/", user_id)
        elif path.suffix.lower() in (".json", *_LINE_SUFFIXES):
            yield Source(path, prefix + names.from_name(path.stem), user_id)


def read(source: Source, format: Format | None) -> Iterator[Conversation]:
    """Opens the file once, so that it may be a pipe."""
    values = _values(source.path)
    head = list(itertools.islice(values, 2))
    if not head:
        raise InvalidInputError("The file is empty.")
    values = itertools.chain(head, values)
    if format is Format.TURNKEEP or (format is None and backup.is_header(head[0][1])):
        yield from backup.read(values)
    elif len(head) == 1 and source.path.suffix.lower() not in _LINE_SUFFIXES:
        yield _conversation(head[0][1], source, format)
    else:
        # Counted apart from lines, so that blank ones change no name.
        for ordinal, (line, value) in enumerate(values, 1):
            numbered = source._replace(session_id=f"{source.session_id}-{ordinal}")
            with located(f"line {line}"):
                conversation = _conversation(value, numbered, format)
            yield conversation._replace(place=f"line {line}")


def _values(path: Path) -> Iterator[tuple[int, Any]]:
    """The values of JSON Lines, or the one value of a document that spans lines."""
    lines = read_lines(path)
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    else:
        return
    everything: Iterable[str] = itertools.chain(head, lines)
    # A lone bracket starts an indented document, whatever the file is called.
    by_name = path.suffix.lower() in _LINE_SUFFIXES and head[-1].strip() not in ("[", "{")
    if by_name or _is_json(head[-1]):
        yield from json_lines(everything)
    else:
        yield len(head), parse_json("".join(everything))


def _is_json(text: str) -> bool:
    try:
        parse_json(text)
    except InvalidInputError:
        return False
    return True


def _conversation(value: Any, source: Source, format: Format | None) -> Conversation:
    fields = dict(value) if isinstance(value, dict) else {"messages": value}
    messages = fields.pop("messages", None)
    if not isinstance(messages, list):
        raise InvalidInputError(
            "A conversation is an array of messages, or an object with one as `messages`."
        )
    if (
        messages
        and isinstance(messages[0], dict)
        and messages[0].keys() & {"messages", "role", "Role"} == {"messages"}
    ):
        raise InvalidInputError(
            "This is an array of conversations. Give each a file, or a line of a .jsonl file."
        )
    session = build(
        Session,
        session_id=_identifier(fields, "session_id", source.session_id),
        user_id=_identifier(fields, "user_id", source.user_id),
        state={key: json.dumps(other) for key, other in fields.items()},
    )
    is_dotnet = format is Format.DOTNET or (format is None and any(map(_looks_dotnet, messages)))
    converted = dotnet.to_turnkeep(messages) if is_dotnet else openai.to_turnkeep(messages)
    for index, message in enumerate(converted):
        # Kept as a role of its own, it would not count as the one that was meant.
        if message.role not in ROLES and (meant := message.role.strip().lower()) in ROLES:
            raise InvalidInputError(f"messages[{index}] has the role {message.role!r}. Write {meant!r}.")
    return Conversation(session, converted)


def _identifier(fields: dict[str, Any], key: str, default: str) -> str:
    value = fields.pop(key, None)
    if value is None:
        return default
    if type(value) not in (str, int):
        raise InvalidInputError(f"`{key}` must be text or a whole number.")
    return str(value)


def _looks_dotnet(message: object) -> bool:
    return isinstance(message, dict) and ("contents" in message or "Contents" in message)
