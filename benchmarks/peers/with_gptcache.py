"""GPTCache on SQLite and FAISS, set up as its `init_similar_cache` does, with room for every entry."""

from functools import partial

from gptcache import Cache, Config
from gptcache.adapter.api import get
from gptcache.embedding import SBERT
from gptcache.manager import manager_factory
from gptcache.processor.pre import get_prompt
from gptcache.similarity_evaluation import SearchDistanceEvaluation

from benchmarks.peers.embedders import SHIPPED_MODEL, Vector, turnkeeps_embedder
from benchmarks.work import Hits, answer_to


def start(folder: str, prompts: list[str], vectors: Vector, embedder_files: list[str] | None) -> Hits:
    if embedder_files:
        embed = turnkeeps_embedder(embedder_files, prompts[0], vectors[0])
    else:
        embed = SBERT(SHIPPED_MODEL).to_embeddings
    manager = manager_factory(
        "sqlite,faiss",
        data_dir=folder,
        vector_params={"dimension": vectors.shape[1]},
        eviction_params={"max_size": 2 * len(prompts)},
    )
    manager.import_data(prompts, list(map(answer_to, prompts)), list(vectors), [None] * len(prompts))
    cache = Cache()
    cache.init(
        pre_embedding_func=get_prompt,
        embedding_func=embed,
        data_manager=manager,
        similarity_evaluation=SearchDistanceEvaluation(),
        # As shipped it commits a row for each hit. The other line-up shows it at its fastest.
        config=Config(disable_report=bool(embedder_files)),
    )
    return Hits(partial(get, cache_obj=cache))
