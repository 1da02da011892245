"""The cache's Prometheus metrics."""

from prometheus_client import Counter, Histogram

from turnkeep_server.runtime.serving.telemetry import SECONDS_BUCKETS

LOOKUPS = Counter("turnkeep_cache_lookups_total", "Lookups, by result and reason.", ("result", "reason"))
DISTANCE = Histogram(
    "turnkeep_cache_distance",
    "Distance to the entry that hit, or to the nearest one that was refused.",
    ("result",),
    buckets=(0.01, 0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.3, 0.5, 1),
)
EMBEDDING_SECONDS = Histogram("turnkeep_cache_embedding_seconds", "Time to embed.", buckets=SECONDS_BUCKETS)
TOKENS_SAVED = Counter("turnkeep_cache_tokens_saved_total", "Tokens that hits did not spend.", ("kind",))
WRONG_HITS = Counter("turnkeep_cache_wrong_hits_total", "Hits reported as wrong.")
