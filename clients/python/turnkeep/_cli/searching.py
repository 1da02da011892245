"""`turnkeep sessions search`."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

import typer

from turnkeep._cli.common import Connection, JsonFlag, connected, err, out, print_json, to_json
from turnkeep._cli.display import one_line, when
from turnkeep._clients import HistoryClient
from turnkeep.v1.history_pb2 import MessageMatch


@connected
def search(
    connection: Connection,
    words: Annotated[list[str], typer.Argument(help="A message must hold them all.")],
    user: Annotated[
        str, typer.Option(help="Whose sessions. Left out: those with no user.", show_default=False)
    ] = "",
    role: Annotated[str, typer.Option(help="Only messages with this role.", show_default=False)] = "",
    limit: Annotated[int, typer.Option(min=0, help="At most this many; 0 for all.")] = 20,
    as_json: JsonFlag = False,
) -> None:
    """Find words in one user's messages, newest first."""
    with connection.history() as history:
        matches = _matches(history, user, " ".join(words), role, min(limit + 1, 1000) if limit else 1000)
        found = list(islice(matches, limit + 1 if limit else None))
    shown = found[: limit or None]
    more = len(found) > len(shown)
    if as_json:
        print_json({"matches": list(map(to_json, shown)), "truncated": more})
        return
    for match in shown:
        place = f"{match.session_id} #{match.sequence} {match.role}"
        heading = f"{place}  {when(match.append_time)}  {match.session_title}"
        out.print(one_line(heading.rstrip()), style="bold", soft_wrap=True)
        out.print(f"  {one_line(match.snippet)}", soft_wrap=True)
    if not shown:
        out.print("No messages match.")
    if more:
        err.print("There are more: raise --limit, or give 0 for all.")
    if not (user or shown):
        err.print("Sessions that belong to a user need --user.")


def _matches(
    history: HistoryClient, user: str, query: str, role: str, page_size: int
) -> Iterator[MessageMatch]:
    token = ""
    while True:
        page = history.search_messages(
            user_id=user, query=query, role=role, page_size=page_size, page_token=token
        )
        yield from page.matches
        if not (token := page.next_page_token):
            return
