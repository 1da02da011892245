"""History as one JSON file a session, for small setups that people want to read."""

from turnkeep_server.history.stores.files.store import FileHistoryStore

__all__ = ["FileHistoryStore"]
