"""Checks a file of conversations: `python -m tests.checks.conversations FILE.jsonl`.

Each line holds OpenAI messages, as a list or under `messages`. Every conversation must read back equal, and
be a valid request at every window size.
"""

import json
import sys
from pathlib import Path

from tests.support.servers import Server
from tests.support.validity import assert_valid_request
from turnkeep.formats import openai


def check_conversation(history, session_id, messages):
    """Returns how many windows it checked."""
    for message in openai.to_turnkeep(messages):
        history.append_messages(session_id=session_id, messages=[message])
    stored = history.list_messages(session_id=session_id, page_size=1000).messages
    assert openai.from_turnkeep(stored) == messages, f"{session_id} does not read back equal"
    limits = [
        {"max_messages": size, "keep_oldest": oldest}
        for size in range(len(messages) + 1)
        for oldest in (False, True)
    ]
    for limit in limits:
        window = openai.from_turnkeep(history.get_window(session_id=session_id, **limit).messages)
        assert_valid_request([*window, {"role": "user", "content": "And then?"}])
        assert sum(each["role"] not in ("system", "developer") for each in window) <= limit["max_messages"]
    return len(limits)


def main(path):
    rows = [json.loads(line) for line in Path(path).read_bytes().splitlines() if line.strip()]
    with Server("history", store="memory://") as server:
        history = server.history()
        windows = sum(
            check_conversation(history, f"row {number}", row if isinstance(row, list) else row["messages"])
            for number, row in enumerate(rows, 1)
        )
    print(f"{len(rows):,} conversations read back equal, and all {windows:,} windows are valid requests.")


if __name__ == "__main__":
    main(*sys.argv[1:])
