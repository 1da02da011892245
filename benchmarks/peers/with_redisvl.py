"""RedisVL's `SemanticCache`, with its default index and threshold."""

from redisvl.extensions.cache.llm import SemanticCache
from redisvl.extensions.cache.llm.schema import CacheEntry
from redisvl.utils.vectorize import CustomVectorizer, HFTextVectorizer

from benchmarks.peers.embedders import SHIPPED_MODEL, Vector, turnkeeps_embedder
from benchmarks.work import Hits, answer_to


def start(url: str, prompts: list[str], vectors: Vector, embedder_files: list[str] | None) -> Hits:
    if embedder_files:
        embed = turnkeeps_embedder(embedder_files, prompts[0], vectors[0])
        vectorizer = CustomVectorizer(lambda text, **_: embed(text).tolist())
    else:
        vectorizer = HFTextVectorizer(SHIPPED_MODEL)
    cache = SemanticCache(redis_url=url, vectorizer=vectorizer)
    # What `store` writes, but in batches.
    entries = (
        CacheEntry(prompt=prompt, response=answer_to(prompt), prompt_vector=vector.tolist())
        for prompt, vector in zip(prompts, vectors, strict=True)
    )
    cache.index.load([entry.to_dict(vectorizer.dtype) for entry in entries], id_field="entry_id")

    def look_up(prompt: str) -> str | None:
        hits = cache.check(prompt)
        return hits[0]["response"] if hits else None

    return Hits(look_up)
