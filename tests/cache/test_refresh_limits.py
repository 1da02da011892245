"""A refresh by a caller who may not write, and with no embedder."""

import pytest

from tests.cache.test_embedders import EmbeddingsEndpoint
from tests.support.messages import asking, keep, reused
from tests.support.servers import Server

QUESTION, PARAPHRASE = asking("How do I reset my password?"), asking("How can I reset my password?")
WRITER, READER = "writer-token-0123456789", "reader-token-0123456789"


@pytest.fixture(scope="module")
def parts():
    tokens = {"TURNKEEP_TOKENS": f"{WRITER} all-tenants; {READER} all-tenants read-only"}
    with (
        EmbeddingsEndpoint() as endpoint,
        Server("cache", env=tokens, embedding_url=endpoint.base_url, embedding_model="mini") as server,
    ):
        yield server, endpoint


def test_a_read_only_refresh_bars_nothing(parts, tenant):
    writer, reader = (parts[0].cache(tenant=tenant, token=token) for token in (WRITER, READER))
    keep(writer, QUESTION)
    assert reader.lookup(request=PARAPHRASE, refresh=True).HasField("miss")
    assert reused(writer, PARAPHRASE)


def test_a_refresh_works_while_the_embedder_hangs(parts, tenant):
    server, endpoint = parts
    cache = server.cache(tenant=tenant, token=WRITER)
    endpoint.awake.clear()
    try:
        ticket = cache.with_options(timeout=1.5).lookup(request=QUESTION, refresh=True).miss.ticket
    finally:
        endpoint.awake.set()
    keep(cache, QUESTION, ticket=ticket)
