"""`turnkeep chat`: its options."""

import os
import secrets
from typing import Annotated

import typer

from turnkeep._cli.common import Connection, connected, fail


@connected
def chat(
    connection: Connection,
    model: Annotated[str, typer.Option(envvar="TURNKEEP_MODEL", help="The model's name.")],
    session: Annotated[str | None, typer.Option(help="The session to resume or start.")] = None,
    user: Annotated[str, typer.Option(help="Its owner. With none, answers are cached for everyone.")] = "",
    system: Annotated[str, typer.Option(help="Instructions, sent first and not stored.")] = "",
    max_messages: Annotated[int | None, typer.Option(min=0, help="Earlier messages to send.")] = None,
    use_cache: Annotated[bool, typer.Option("--use-cache/--no-cache", help="Reuse answers.")] = True,
) -> None:
    """Chat with the provider that OPENAI_BASE_URL and OPENAI_API_KEY name, a line a message."""
    if not (os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL")):
        fail("Set OPENAI_API_KEY, or OPENAI_BASE_URL for another provider.")
    # Imported here, so that the other commands start without `openai`.
    from openai import OpenAI

    from turnkeep import Gateway, Window
    from turnkeep._cli.conversation import Conversation

    # A local server needs no key, but the client wants one.
    provider = OpenAI(api_key=os.environ.get("OPENAI_API_KEY") or "none")
    with provider, connection.history() as history, connection.cache() as cache:
        gateway = Gateway(
            provider,
            history=history,
            cache=cache if use_cache else None,
            cache_streams=True,
            window=Window(max_messages=max_messages),
        )
        conversation = Conversation(gateway, history, model, user, system)
        conversation.open(secrets.token_hex(4) if session is None else session)
        conversation.run()
    raise typer.Exit(1 if conversation.failed else 0)
