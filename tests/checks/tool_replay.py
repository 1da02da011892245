"""Plays conversations twice with `cache_tools`: `python -m tests.checks.tool_replay FILE.jsonl`.

Each line holds OpenAI messages under `messages`. The scripted model gives each recorded answer, and makes up
new ids for its calls on every pass, as a real one does.
"""

import json
import sys
import uuid
from collections import Counter
from pathlib import Path

from tests.support.provider import Provider, Reply
from tests.support.servers import Server
from turnkeep import Gateway


def play(gateway, provider, messages):
    """Counts the answers by kind and by who gave them."""
    names = {call["function"]["name"] for each in messages for call in each.get("tool_calls") or ()}
    tools = [{"type": "function", "function": {"name": name}} for name in sorted(names | {"think"})]
    run = uuid.uuid4().hex
    settings = {"session_id": run, "scope": json.dumps(messages[1:3])[:400], "cache_tools": True}
    instructions, new, counts = messages[:1], [], Counter()
    for message in messages[1:]:
        if message["role"] == "tool":
            new.append(
                {"role": "tool", "tool_call_id": run + message["tool_call_id"], "content": message["content"]}
            )
        elif message["role"] == "user":
            new.append(message)
        else:
            calls = [call | {"id": run + call["id"]} for call in message.get("tool_calls") or ()]
            provider.reset()
            provider.script(Reply(message["content"], calls))
            reply = gateway.chat.completions.create(
                model="m", messages=instructions + new, tools=tools, **settings
            )
            given = reply.choices[0].message
            assert (given.content, len(given.tool_calls or ())) == (message["content"], len(calls))
            kind = "tool call" if calls else f"text after a {new[-1]['role']} message"
            counts[kind, reply.turnkeep.source] += 1
            new = []
    return counts


def main(path):
    rows = [json.loads(line)["messages"] for line in Path(path).read_bytes().splitlines() if line.strip()]
    with Provider() as provider, Server("all", store="memory://") as server, provider.client() as client:
        gateway = Gateway(client, **server.addresses, cache_timeout=60)
        for number in (1, 2):
            counts = sum((play(gateway, provider, row) for row in rows), Counter())
            assert not counts["tool call", "cache"]
            for (kind, source), count in sorted(counts.items()):
                print(f"Pass {number}: {count} of {kind} from the {source}")


if __name__ == "__main__":
    main(*sys.argv[1:])
