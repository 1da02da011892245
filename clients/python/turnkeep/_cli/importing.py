"""`turnkeep sessions import`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from turnkeep._cli.common import (
    Connection,
    EncodingOption,
    JsonFlag,
    connected,
    err,
    fail,
    inert,
    out,
    print_json,
    progress,
)
from turnkeep._cli.display import counted
from turnkeep._errors import InvalidInputError, ServiceError
from turnkeep._text_files import DEFAULT_ENCODING
from turnkeep._transfer import sources
from turnkeep._transfer.conversation import Conversation, UserState
from turnkeep._transfer.importing import import_all
from turnkeep._transfer.shapes import ImportFormat
from turnkeep._transport import build
from turnkeep.v1.history_pb2 import Session

_SHOWN_KINDS = 10


@connected
def import_(
    connection: Connection,
    paths: Annotated[list[Path], typer.Argument(help="Files and folders.", exists=True)],
    user: Annotated[str | None, typer.Option(help="The owner, where a file names none.")] = None,
    session_id: Annotated[str | None, typer.Option(help="The id for a file's one conversation.")] = None,
    format: Annotated[ImportFormat | None, typer.Option(help="Told from each file if left out.")] = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    as_json: JsonFlag = False,
) -> None:
    """Import conversations. Each file lands whole or not at all, and a repeat adds nothing."""
    files = [source for path in paths for source in sources.find(path)]
    if session_id is not None and len(files) > 1:
        fail("--session-id names one conversation, but there are several files.")

    counts = Counter(imported=0, identical=0, expired=0, messages=0)
    refused = []
    unreadable = []
    with connection.history() as history, progress() as bar:
        task = bar.add_task("Sessions", total=None)
        for source in bar.track(files, description="Files"):
            bar.reset(task)
            kinds: Counter[str] = Counter()
            conversations = _renamed(sources.read(source, format, encoding, kinds), user, session_id)
            try:
                counts.update(
                    import_all(history, conversations, lambda n, of: bar.update(task, completed=n, total=of))
                )
            except (InvalidInputError, OSError) as error:
                refused.append({"path": str(source.path), "error": str(error)})
                err.print(inert(f"turnkeep: {source.path}: {error}"), soft_wrap=True)
            except ServiceError as error:
                fail(f"Stopped at {source.path}: {error} Run the command again to import the rest.")
            else:
                if kinds:
                    unreadable.append({"path": str(source.path), "counts": dict(kinds)})
                    err.print(inert(f"turnkeep: {source.path}: {_unreadable_note(kinds)}"), soft_wrap=True)
    if as_json:
        print_json({**counts, "refused": refused} | ({"unreadable": unreadable} if unreadable else {}))
    else:
        out.print(_import_summary(counts, len(refused)), soft_wrap=True)
    raise typer.Exit(1 if refused else 0)


def _renamed(
    conversations: Iterable[Conversation], user: str | None, session_id: str | None
) -> Iterator[Conversation]:
    for index, conversation in enumerate(conversations):
        session = conversation.session
        if isinstance(conversation, UserState):
            if user not in (None, session.user_id):
                raise InvalidInputError(f"The file holds the state of {session.user_id!r}. Leave out --user.")
            yield conversation
            continue
        if session_id is not None and index:
            raise InvalidInputError("--session-id names one conversation, but the file holds several.")
        if user is not None and session.user_id not in ("", user):
            raise InvalidInputError(
                f"Session {session.session_id!r} belongs to {session.user_id!r}. Leave out --user."
            )
        if session_id is not None:
            session.ClearField("session_id")
        session.MergeFrom(build(Session, user_id=user, session_id=session_id))
        yield conversation


def _unreadable_note(kinds: Counter[str]) -> str:
    named = [f"{kind} ({count:,})" for kind, count in kinds.most_common(_SHOWN_KINDS)]
    more = f", and {counted(len(kinds) - len(named), 'other kind')}" if len(kinds) > len(named) else ""
    return f"Kept {counted(kinds.total(), 'item')} that a model may not read: {', '.join(named)}{more}."


def _import_summary(counts: Counter[str], refused: int) -> str:
    notes = [f"Imported {counted(counts['imported'], 'session')} ({counted(counts['messages'], 'message')})."]
    if counts["user_states"]:
        notes.append(f"Restored the state of {counted(counts['user_states'], 'user')}.")
    if counts["identical"]:
        notes.append(f"Skipped {counts['identical']:,} already there.")
    if counts["expired"]:
        notes.append(f"Skipped {counts['expired']:,} expired.")
    if refused:
        notes.append(f"Refused {counted(refused, 'file')}.")
    return " ".join(notes)
