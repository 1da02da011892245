"""What an agent's other settings mean for its history provider."""

import warnings

from agent_framework import (
    CompactionProvider,
    HistoryProvider,
    InMemoryHistoryProvider,
    SessionContext,
    SupportsAgentRun,
)


def continues_at_service(agent: SupportsAgentRun, context: SessionContext) -> bool:
    """Whether the model's service has the earlier turns, as the Responses API does by default."""
    # In this mode the framework loads history only if the service keeps none, and makes up an id.
    if getattr(agent, "require_per_service_call_history_persistence", False):
        return False
    names = getattr(getattr(agent, "client", None), "SERVICE_CONTINUATION_OPTION_NAMES", ())
    defaults = getattr(agent, "default_options", {})
    return any(context.options.get(name) or defaults.get(name) for name in names)


def warn_of_idle_compaction(agent: SupportsAgentRun, history: HistoryProvider) -> None:
    providers = list(getattr(agent, "context_providers", ()))
    in_memory = {each.source_id for each in providers if isinstance(each, InMemoryHistoryProvider)}
    for place, each in enumerate(providers):
        if not isinstance(each, CompactionProvider):
            continue
        if each.after_strategy is not None and each.history_source_id not in in_memory:
            warnings.warn(
                "CompactionProvider's after_strategy edits messages in the session's state, and Turnkeep "
                "keeps none there. Give it as before_strategy, or set max_messages or max_tokens.",
                stacklevel=1,
            )
        if each.before_strategy is not None and history in providers[place:]:
            warnings.warn(
                "CompactionProvider's before_strategy runs before the history is loaded. List it after "
                "TurnkeepHistoryProvider in context_providers.",
                stacklevel=1,
            )
