"""The report's sections, in the order in which they run."""

from benchmarks.sections import (
    cost,
    exact,
    history,
    listing,
    load,
    memory,
    miss,
    recall,
    refusal,
    semantic,
    soak,
    tenants,
    window,
)

SECTIONS = {
    "exact": exact.measure,
    "semantic": semantic.measure,
    "recall": recall.measure,
    "tenants": tenants.measure,
    "miss": miss.measure,
    "history": history.measure,
    "listing": listing.measure,
    "window": window.measure,
    "refusal": refusal.measure,
    "load": load.measure,
    "cost": cost.measure,
    "memory": memory.measure,
    "soak": soak.measure,
}
