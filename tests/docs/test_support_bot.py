"""The example bot, with a model that ignores its instructions far more often than a real one."""

import itertools

import pytest

from benchmarks.learning.traffic import Question, shuffled
from tests.checks.support_bot import compare
from tests.checks.tool_replay import play
from tests.support.provider import tool_call
from turnkeep import Gateway

TASKS = ("freeze my card", "get a refund", "change my PIN", "order a new card")
OPENINGS = ("How do I {}?", "How can I {}?", "Hi, how do I {}?")


@pytest.mark.parametrize("guard", ["strict", pytest.param("learned", marks=pytest.mark.slow)])
def test_the_bot_hits_and_tells_nobody_of_another(server, provider, tenant, guard):
    questions = [Question(opening.format(task), task) for task, opening in itertools.product(TASKS, OPENINGS)]
    asked = shuffled(questions * 5, seed=1)
    bare, bot = compare(server, provider, tenant, asked, guard, names_share=0.3, tools_share=0.25)
    # One task of the four needs the tool, and so never hits.
    assert 0.75 * bare >= bot >= 0.65 * bare


def test_a_replayed_conversation_reuses_its_text_answers_and_no_call(server, provider, tenant):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Where is my bag?"},
        {"role": "assistant", "content": None, "tool_calls": [tool_call("c1", "find")]},
        {"role": "tool", "tool_call_id": "c1", "content": "Oslo"},
        {"role": "assistant", "content": "In Oslo."},
        {"role": "user", "content": "Thanks"},
        {"role": "assistant", "content": "You are welcome."},
    ]
    with (
        provider.client() as client,
        Gateway(client, **server.addresses, tenant=tenant, cache_timeout=60) as gateway,
    ):
        play(gateway, provider, messages)
        assert play(gateway, provider, messages) == {
            ("tool call", "provider"): 1,
            ("text after a tool message", "provider"): 1,
            ("text after a user message", "cache"): 1,
        }
