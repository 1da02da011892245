"""`turnkeep sessions export` and `import`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from turnkeep._cli.common import Connection, JsonFlag, connected, err, fail, inert, out, print_json, progress
from turnkeep._cli.display import counted
from turnkeep._clients import HistoryClient
from turnkeep._errors import InvalidInputError, NotFoundError, ServiceError
from turnkeep._transfer import backup, names, sources
from turnkeep._transfer.conversation import Conversation, json_line
from turnkeep._transfer.importing import import_all
from turnkeep._transfer.output import check_target, write_file
from turnkeep._transfer.snapshots import session_names, snapshot
from turnkeep._transfer.sources import Format
from turnkeep._transport import build
from turnkeep.formats import dotnet, openai
from turnkeep.v1.history_pb2 import Session


@connected
def export(
    connection: Connection,
    session_ids: Annotated[list[str] | None, typer.Argument(help="The sessions.", show_default=False)] = None,
    user: Annotated[str | None, typer.Option(help="Their owner. Alone: all that user's sessions.")] = None,
    all_users: Annotated[bool, typer.Option("--all-users", help="Every session in the tenant.")] = False,
    format: Annotated[Format, typer.Option(help="Only turnkeep keeps everything.")] = Format.TURNKEEP,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file; a folder for several OpenAI or .NET files.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write sessions to a file, a folder or standard output."""
    if all_users == (bool(session_ids) or user is not None):
        fail("Say what to export: session ids, --user, or --all-users by itself.")
    named = [(user or "", session_id) for session_id in dict.fromkeys(session_ids or ())]
    to_folder = format is not Format.TURNKEEP and (len(named) != 1 or bool(output and output.is_dir()))
    if output is None and (to_folder or as_json):
        fail(
            "--json needs --output." if as_json else f"{format} takes a file a session: give --output FOLDER."
        )

    counts = Counter(sessions=0, messages=0)
    files = []
    with connection.history() as history:
        wanted = named or session_names(history, user)
        conversations = _read(history, wanted, counts, may_vanish=not named, quiet=output is None)
        if output is None:
            sys.stdout.buffer.writelines(_encode(conversations, format))
            return
        if to_folder:
            paths = {name: _path_in(output, *name, by_user=all_users) for name in wanted}
            for path in paths.values():
                check_target(path, force)
            for conversation in conversations:
                name = conversation.session.user_id, conversation.session.session_id
                write_file(paths[name], _encode([conversation], format), force)
                files.append({"path": str(paths[name]), "user_id": name[0], "session_id": name[1]})
        else:
            write_file(output, _encode(conversations, format), force)
            files.append({"path": str(output)})
    if as_json:
        print_json({**counts, "files": files})
    else:
        amount = f"{counted(counts['sessions'], 'session')} ({counted(counts['messages'], 'message')})"
        out.print(inert(f"Exported {amount} to {output}."), soft_wrap=True)


def _read(
    history: HistoryClient, wanted: list[tuple[str, str]], counts: Counter[str], may_vanish: bool, quiet: bool
) -> Iterator[Conversation]:
    bar = progress()
    # A live bar would draw over the export when both go to the terminal.
    bar.disable |= quiet and sys.stdout.isatty()
    with bar:
        for user_id, session_id in bar.track(wanted, description="Exporting"):
            try:
                conversation = snapshot(history, user_id, session_id)
            except NotFoundError:
                if may_vanish:
                    continue
                raise InvalidInputError(f"User {user_id!r} has no session {session_id!r}.") from None
            counts.update(sessions=1, messages=len(conversation.messages))
            yield conversation


def _path_in(folder: Path, user_id: str, session_id: str, by_user: bool) -> Path:
    if by_user and user_id:
        folder /= names.to_user_folder(user_id)
    return folder / f"{names.to_name(session_id)}.json"


def _encode(conversations: Iterable[Conversation], format: Format) -> Iterable[bytes]:
    if format is Format.TURNKEEP:
        return backup.write(conversations)
    convert = dotnet.from_turnkeep if format is Format.DOTNET else openai.from_turnkeep
    return (json_line(convert(each.messages), indent=2) for each in conversations)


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
