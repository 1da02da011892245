"""SearchMessages: a bounded scan through the store's ordinary reads, so that every store behaves alike."""

from turnkeep_server.history.search.scan import search_messages

__all__ = ["search_messages"]
