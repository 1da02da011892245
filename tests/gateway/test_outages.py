"""The gateway when a service is killed, frozen or back."""

import time
from contextlib import suppress

import openai
import pytest

from tests.gateway.marks import ASYNC_IS_SLOW
from tests.support.messages import texts, transcript
from tests.support.provider import Reply
from tests.support.servers import Server, free_port, wait_until
from turnkeep import AppendError, Gateway, UnavailableError


@pytest.fixture(scope="module")
def own_history():
    with Server("history") as running:
        yield running


@pytest.fixture(scope="module")
def own_cache():
    with Server("cache") as running:
        yield running


@pytest.mark.slow
def test_after_kill_9_of_history_the_next_turn_carries_the_conversation(open_chat, provider, own_history):
    chat = open_chat(history=own_history.address)
    chat("My name is Robin", session_id="s")
    own_history.kill()
    own_history.start()
    chat("Who am I?", session_id="s")
    assert provider.last_texts == ["My name is Robin", "answer 1", "Who am I?"]


def test_a_failed_read_raises_before_the_provider_is_paid(open_chat, provider):
    chat = open_chat(history=f"127.0.0.1:{free_port()}", history_retries=1)
    with pytest.raises(UnavailableError, match="GetWindow"):
        chat("Hi", session_id="s")
    assert not provider.requests


@ASYNC_IS_SLOW
def test_a_failed_append_carries_the_answer_and_lands_once_later(open_chat, provider, own_history, tenant):
    chat = open_chat(history=own_history.address, history_retries=1)
    provider.script(Reply("paid for", before=own_history.kill))
    with pytest.raises(AppendError) as caught:
        chat("Hi", session_id="s")
    assert caught.value.reply.choices[0].message.content == "paid for"
    own_history.start()
    patient = open_chat(history=own_history.address)
    for _ in range(2):
        assert patient.wait(patient.gateway.retry_append(caught.value)).turnkeep.last_sequence == 2
    assert texts(transcript(own_history.history(tenant=tenant))) == ["Hi", "paid for"]


OUTAGES = [pytest.param("kill", "start", marks=pytest.mark.slow), ("freeze", "thaw")]


@ASYNC_IS_SLOW
@pytest.mark.parametrize(("stop", "resume"), OUTAGES)
def test_a_lost_cache_costs_one_timeout_and_hits_again_on_its_return(
    open_chat, own_cache, caplog, stop, resume
):
    open_chat(cache=own_cache.address)("Hi")
    chat = open_chat(cache=own_cache.address, cache_timeout=0.5)
    getattr(own_cache, stop)()
    try:
        reply = chat("Hi")
        with pytest.raises(UnavailableError):
            chat("Hi", fail_open=False)
    finally:
        getattr(own_cache, resume)()
    assert (reply.choices[0].message.content, reply.turnkeep.cache_status) == ("answer 2", "error")
    # One warning: the failed lookup was the call's only attempt on the cache.
    assert [record.message.split(":")[0] for record in caplog.records] == ["cache.lookup_failed"]
    back = time.monotonic()
    wait_until(lambda: chat.text("Hi") == "answer 1")
    assert time.monotonic() - back < 2


@pytest.mark.slow
def test_a_failed_store_still_returns_and_appends_the_answer(open_chat, provider, own_cache, history, caplog):
    chat = open_chat(cache=own_cache.address)
    provider.script(Reply("paid for", before=own_cache.kill))
    try:
        assert chat.text("Hi", session_id="s") == "paid for"
    finally:
        own_cache.start()
    assert "cache.store_failed" in caplog.text
    assert texts(transcript(history)) == ["Hi", "paid for"]


def test_forgetting_never_fails_open(open_chat):
    chat = open_chat(cache=f"127.0.0.1:{free_port()}")
    with pytest.raises(UnavailableError):
        chat.wait(chat.gateway.forget_user("robin"))


@pytest.mark.parametrize(("stop", "resume"), OUTAGES)
@pytest.mark.parametrize("status", [200, pytest.param(500, marks=pytest.mark.slow)])
def test_a_claim_that_an_outage_cut_off_is_released_when_the_cache_is_back(
    open_chat, provider, own_cache, stop, resume, status
):
    chat = open_chat(cache=own_cache.address, cache_timeout=1, cache_lease=600)
    provider.script(Reply("paid for", status=status, before=getattr(own_cache, stop)))
    try:
        with suppress(openai.InternalServerError):
            chat("Hi")
    finally:
        getattr(own_cache, resume)()
    # With the claim still held, this would wait for longer than a test may take.
    assert wait_until(lambda: chat("Hi").turnkeep.cache_status != "error")


@pytest.mark.slow
def test_an_append_that_a_view_began_is_finished_under_that_views_token(provider, tmp_path):
    ours, theirs = "a" * 40, "b" * 40
    (tmp_path / "tokens").write_text(f"{ours} tenant=ours\n{theirs} tenant=theirs\n")
    with (
        Server("history", tokens_file=tmp_path / "tokens") as server,
        provider.client() as client,
        Gateway(client, history=server.address, cache=None, token=ours, history_retries=3) as gateway,
    ):
        provider.script(Reply("paid for", before=server.kill))
        with pytest.raises(AppendError) as caught:
            gateway.with_options(token=theirs).responses.create(model="m", input="Hi", session_id="s")
        server.start()
        gateway.retry_append(caught.value)
        assert texts(transcript(server.history(token=theirs))) == ["Hi", "paid for"]
