"""Compares the example bot's hits with the bare questions': `python -m tests.checks.support_bot FILE.tsv`.

The file has the columns text and intent. The scripted model never repeats its wording. Against its
instructions it names the customer in one answer of 25, and it looks up their payments for one in 50.
"""

import itertools
import random
import re
import sys
from pathlib import Path

from benchmarks.learning.traffic import read_questions, shuffled
from examples.support_bot import PASSAGES, SupportBot
from tests.support.judges import JudgeEndpoint, worded
from tests.support.messages import pages, transcript
from tests.support.provider import Provider, Reply, tool_call
from tests.support.servers import Server
from turnkeep import Gateway

QUESTIONS, USERS = 2000, 300


def model(topics, draws, names_share, tools_share):
    numbers = itertools.count()

    def answer(body):
        messages = body["messages"]
        question = next(each["content"] for each in reversed(messages) if each["role"] == "user")
        text = worded(topics[question])
        if messages[-1]["role"] == "tool":
            return f"{text} {messages[-1]['content']}"
        if "tools" in body and draws.random() < tools_share:
            return Reply(tool_calls=[tool_call(f"call-{next(numbers)}", "recent_payments")])
        name = re.search(r"called (\w+)", str(messages))
        return f"Dear {name[1].upper()}, {text}" if name and draws.random() < names_share else text

    return answer


def compare(server, provider, tenant, questions, guard, seed=0, names_share=0.04, tools_share=0.02):
    """Returns the hits of the bare questions and of the bot, having checked what each user was told."""
    draws = random.Random(seed)
    provider.script(
        *[model(dict(each[:2] for each in questions), draws, names_share, tools_share)] * 4 * len(questions)
    )
    bare_hits = bot_hits = 0
    with (
        provider.client() as client,
        Gateway(client, **server.addresses, tenant=tenant, cache_timeout=60) as gateway,
    ):
        bot = SupportBot(gateway, "m", guard=guard)
        bare = gateway.with_options(cache_name="bare", guard=guard).chat.completions
        for number, question in enumerate(questions):
            asked = [{"role": "user", "content": question.text}]
            bare_hits += bare.create(model="m", messages=asked).turnkeep.source == "cache"
            user = f"customer{draws.randrange(USERS)}"
            reply = bot.answer(question.text, user_id=user, name=user.title(), session_id=str(number))
            bot_hits += reply.turnkeep.source == "cache"
            assert set(re.findall(r"customer\d+", reply.choices[0].message.content.lower())) <= {user}
            if reply.turnkeep.source == "cache":
                cached = question.text
        updated = SupportBot(gateway, "m", "kb-v2", guard=guard)
        assert updated.answer(cached, user_id="u", name="U", session_id="s").turnkeep.source == "provider"
    history = server.history(tenant=tenant)
    for page in pages(history.list_sessions, all_users=True):
        for session in page.sessions:
            kept = str(transcript(history, session.session_id, user_id=session.user_id))
            assert not any(passage[:30] in kept for passage in PASSAGES)
    provider.reset()
    return bare_hits, bot_hits


def main(path, seeds=3):
    questions = read_questions(Path(path))
    with (
        Provider() as provider,
        JudgeEndpoint() as judge,
        Server("all", store="memory://", **judge.flags()) as server,
    ):
        for guard, seed in itertools.product(("strict", "learned"), range(int(seeds))):
            asked = shuffled(questions, seed)[:QUESTIONS]
            bare, bot = compare(server, provider, f"{guard}-{seed}", asked, guard, seed)
            print(
                f"{guard}, seed {seed}: {bare} bare hits and {bot} of the bot's, or {bot / bare:.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
