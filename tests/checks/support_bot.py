"""Compares the example bot's hits with the bare questions': `python -m tests.checks.support_bot FILE.tsv`.

The file has the columns text and intent. The scripted model never repeats its wording.
"""

import argparse
import itertools
import random
import re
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
    every_topic = sorted(set(topics.values()))
    personal = draws.sample(every_topic, round(tools_share * len(every_topic)))

    def answer(body):
        messages = body["messages"]
        question = next(each["content"] for each in reversed(messages) if each["role"] == "user")
        text = worded(topics[question])
        if messages[-1]["role"] == "tool":
            return f"{text} {messages[-1]['content']}"
        if "tools" in body and topics[question] in personal:
            return Reply(tool_calls=[tool_call(f"call-{next(numbers)}", "recent_payments")])
        name = re.search(r"called (\w+)", str(messages))
        return f"Dear {name[1].upper()}, {text}" if name and draws.random() < names_share else text

    return answer


def compare(server, provider, tenant, questions, guard, names_share, tools_share, seed=0):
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--guard", choices=("strict", "learned"), default="learned")
    parser.add_argument("--seeds", type=int, default=8, help="How many samples of the questions to ask.")
    parser.add_argument("--names", type=float, default=0.04, help="The share of answers that name the user.")
    parser.add_argument("--tools", type=float, default=0.02, help="The share of topics that need a tool.")
    options = parser.parse_args()
    questions, counts = read_questions(options.file), []
    with (
        Provider() as provider,
        JudgeEndpoint() as judge,
        Server("all", store="memory://", **judge.flags()) as server,
    ):
        for seed in range(options.seeds):
            asked = shuffled(questions, seed)[:QUESTIONS]
            habits = options.names, options.tools
            counts.append(compare(server, provider, f"seed-{seed}", asked, options.guard, *habits, seed))
            print("Seed {}: {} bare hits, and {} of the bot's".format(seed, *counts[-1]), flush=True)
    bare, bot = map(sum, zip(*counts, strict=True))
    print(f"In all: {bare} bare hits, and {bot} of the bot's, or {bot / bare:.0%}")


if __name__ == "__main__":
    main()
