"""`turnkeep sessions import`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from turnkeep._cli.common import Connection, JsonFlag, connected, err, fail, inert, out, print_json, progress
from turnkeep._cli.display import counted
from turnkeep._errors import InvalidInputError, ServiceError
from turnkeep._transfer import sources
from turnkeep._transfer.conversation import Conversation
from turnkeep._transfer.importing import import_all
from turnkeep._transfer.sources import Format
from turnkeep._transport import build
from turnkeep.v1.history_pb2 import Session


@connected
def import_(
    connection: Connection,
    paths: Annotated[list[Path], typer.Argument(help="Files and folders.", exists=True)],
    user: Annotated[str | None, typer.Option(help="The owner, where a file names none.")] = None,
    session_id: Annotated[str | None, typer.Option(help="The id for a file's one conversation.")] = None,
    format: Annotated[Format | None, typer.Option(help="Told from each file if left out.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Import conversations. Each file lands whole or not at all, and a repeat adds nothing."""
    files = [source for path in paths for source in sources.find(path)]
    if session_id is not None and len(files) > 1:
        fail("--session-id names one conversation, but there are several files.")

    counts = Counter(imported=0, identical=0, expired=0, messages=0)
    refused = []
    with connection.history() as history, progress() as bar:
        task = bar.add_task("Sessions", total=None)
        for source in bar.track(files, description="Files"):
            bar.reset(task)
            conversations = _renamed(sources.read(source, format), user, session_id)
            try:
                counts.update(
                    import_all(history, conversations, lambda n, of: bar.update(task, completed=n, total=of))
                )
            except (InvalidInputError, OSError) as error:
                refused.append({"path": str(source.path), "error": str(error)})
                err.print(inert(f"turnkeep: {source.path}: {error}"), soft_wrap=True)
            except ServiceError as error:
                fail(f"Stopped at {source.path}: {error} Run the command again to import the rest.")
    if as_json:
        print_json({**counts, "refused": refused})
    else:
        out.print(_import_summary(counts, len(refused)), soft_wrap=True)
    raise typer.Exit(1 if refused else 0)


def _renamed(
    conversations: Iterable[Conversation], user: str | None, session_id: str | None
) -> Iterator[Conversation]:
    for index, conversation in enumerate(conversations):
        session = conversation.session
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


def _import_summary(counts: Counter[str], refused: int) -> str:
    notes = [f"Imported {counted(counts['imported'], 'session')} ({counted(counts['messages'], 'message')})."]
    if counts["identical"]:
        notes.append(f"Skipped {counts['identical']:,} already there.")
    if counts["expired"]:
        notes.append(f"Skipped {counts['expired']:,} expired.")
    if refused:
        notes.append(f"Refused {counted(refused, 'file')}.")
    return " ".join(notes)
