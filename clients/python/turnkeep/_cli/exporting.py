"""`turnkeep sessions export`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from turnkeep._cli.common import Connection, JsonFlag, connected, fail, inert, out, print_json, progress
from turnkeep._cli.display import counted
from turnkeep._clients import HistoryClient
from turnkeep._errors import InvalidInputError, NotFoundError
from turnkeep._transfer import backup, names
from turnkeep._transfer.conversation import Conversation, json_line
from turnkeep._transfer.output import check_target, write_file
from turnkeep._transfer.snapshots import session_names, snapshot
from turnkeep._transfer.sources import Format
from turnkeep.formats import dotnet, openai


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
            write_file(output, _encode(conversations, format, output.resolve().parent), force)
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


def _encode(
    conversations: Iterable[Conversation], format: Format, scratch: Path | None = None
) -> Iterable[bytes]:
    if format is Format.TURNKEEP:
        return backup.write(conversations, scratch)
    convert = dotnet.from_turnkeep if format is Format.DOTNET else openai.from_turnkeep
    return (json_line(convert(each.messages), indent=2) for each in conversations)
