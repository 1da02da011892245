import pytest

from tests.support.messages import asking, fails, keep, reused, say
from turnkeep.v1 import cache_pb2 as pb

PROMPT, PARAPHRASE = "How do I reset my password?", "How can I reset my password?"
EARLIER = [say("Be brief.", "system"), say("Hi"), say("Hello", "assistant")]
BASE = {"earlier": EARLIER, "model": "org/x:7b", "options_json": '{"temperature": 0.5}'}
ANYTHING = {"guard": pb.GUARD_MODE_OFF, "max_distance": 2}

CHANGES = {
    "cache name": {"cache_name": "Default"},
    "scope": {"scope": "Robin"},
    "shared scope": {"shared_scope": True},
    "provider": {"provider": "https://provider.test/v2"},
    "model": {"model": "org/X:7b"},
    "option value": {"options_json": '{"temperature": 0.6}'},
    "unknown option": {"options_json": '{"temperature": 0.5, "new_knob": null}'},
    "instructions": {"earlier": [say("be brief.", "system"), *EARLIER[1:]]},
    "earlier role": {"earlier": [say("Be brief.", "developer"), *EARLIER[1:]]},
    "earlier author": {"earlier": [EARLIER[0], say("Hi", author_name="Sam"), EARLIER[2]]},
    "earlier order": {"earlier": EARLIER[::-1]},
    "earlier provider field": {
        "earlier": [*EARLIER[:2], say("Hello", "assistant", provider_fields={"x": "{}"})]
    },
    "no earlier messages": {"earlier": []},
    "final author": {"messages": [*EARLIER, say(PROMPT, author_name="Sam")]},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_changing_an_exact_part_of_the_key_misses(cache, change):
    keep(cache, asking(PROMPT, **BASE))
    assert reused(cache, asking(PARAPHRASE, **BASE))
    assert cache.lookup(request=asking(PROMPT, **BASE | change), **ANYTHING).HasField("miss")


def test_another_tenant_misses(cache, tenant):
    keep(cache, asking(PROMPT, shared_scope=True))
    assert not reused(
        cache.with_options(tenant=tenant.upper()), asking(PROMPT, shared_scope=True), **ANYTHING
    )


def test_ids_times_labels_hints_and_the_user_are_not_part_of_the_key(cache):
    keep(cache, asking(PROMPT, [say("Hi")], user_id="robin"))
    noise = {
        "id": "m",
        "create_time": {"seconds": 1},
        "labels": {"a": "b"},
        "format_hints": {"x": "{}"},
        "sequence": 4,
    }
    request = asking(
        "", messages=[say("Hi", **noise), say(PROMPT, **noise)], user_id="sam", cache_name="default"
    )
    assert cache.lookup(request=request).hit.exact


def test_a_follow_up_in_another_conversation_misses(cache):
    keep(cache, asking("tell me more", [say("What is Rust?"), say("A language.", "assistant")]))
    assert not reused(cache, asking("tell me more", [say("What is rust?"), say("An oxide.", "assistant")]))


@pytest.mark.parametrize(
    ("stored", "asked", "same"),
    [
        ("", "{ }", True),
        ('{"a": 1, "b": [100, -0.0]}', '{"b": [1e2, 0], "a": 1.0}', True),
        ('{"a": {"x": 1, "y": "é"}}', '{"a": {"y": "\\u00e9", "x": 1}}', True),
        ("{}", '{"stream": false, "stream_options": {"include_usage": true}}', True),
        ('{"response_format": {"a": {"x": 1}}}', '{"response_format": {"a": {"x": 1.0}}}', True),
        (
            '{"response_format": {"a": {"x": 1, "y": 2}}}',
            '{"response_format": {"a": {"y": 2, "x": 1}}}',
            False,
        ),
        ('{"seed": 18446744073709551616}', '{"seed": 18446744073709551617}', False),
        ('{"a": 1}', '{"a": true}', False),
        ('{"a": 1}', '{"a": "1e0"}', False),
        ('{"a": 1}', '{"a": 10}', False),
        ('{"a": [1, 2]}', '{"a": [2, 1]}', False),
        ('{"a": null}', "{}", False),
    ],
)
def test_options_are_compared_as_json_values(cache, stored, asked, same):
    keep(cache, asking(PROMPT, options_json=stored))
    assert bool(reused(cache, asking(PROMPT, options_json=asked))) == same


def test_a_request_may_name_options_to_ignore(cache):
    keep(cache, asking(PROMPT, options_json='{"metadata": {"trace": 1}}', ignored_options=["metadata"]))
    assert reused(
        cache, asking(PROMPT, options_json='{"metadata": {"trace": 2}}', ignored_options=["metadata"])
    )


@pytest.mark.parametrize(
    "options", ["[]", "{", '{"a": NaN}', '{"a": 1, "a": 2}', '{"a": 1e99999999999999999999}']
)
def test_options_that_are_not_a_plain_json_object_are_refused(cache, options):
    with fails("INVALID_FIELD", "options_json"):
        cache.lookup(request=asking(PROMPT, options_json=options))


def test_json_may_be_a_hundred_levels_deep(cache):
    def nested(depth):
        return asking(PROMPT, options_json='{"a":' * depth + "1" + "}" * depth)

    keep(cache, nested(100))
    for depth in (101, 50_000):
        with fails("LIMIT_EXCEEDED", "100 levels"):
            cache.lookup(request=nested(depth))


LONG = "The parties agree on their duties and on how disputes are settled. " * 30


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        (LONG + "Summarise this.", LONG + "Translate this."),
        ("如何重置密码", "如何删除账户"),
        ("I feel 😀", "I feel 😭"),
        ("What does a\u200bb mean?", "What does ab mean?"),
        ("कल", "कुल"),
        ("Decode " + "a" * 120, "Decode " + "b" * 120),
    ],
    ids=["past the window", "Chinese", "emoji", "dropped character", "vowel sign", "overlong word"],
)
def test_a_prompt_that_the_embedder_cannot_see_whole_matches_only_exactly(cache, stored, asked):
    for scope, (first, second) in enumerate([(stored, asked), (asked, stored)]):
        keep(cache, asking(first, scope=str(scope)))
        assert cache.lookup(request=asking(second, scope=str(scope)), **ANYTHING).HasField("miss")
        assert cache.lookup(request=asking(first, scope=str(scope))).hit.exact
    (comparison,) = cache.compare(pairs=[{"cached_prompt": stored, "prompt": asked}], **ANYTHING).comparisons
    assert comparison.refusal_reason == pb.REFUSAL_REASON_NOT_EMBEDDABLE
